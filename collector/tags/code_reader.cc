#include "collector/tags/code_reader.h"

#include <algorithm>
#include <tuple>

namespace profd {
namespace {

constexpr int64_t kNameBytesPerRead = 8 << 20;

uint64_t IdOf(size_t index, uint32_t version) { return uint64_t{version} << 32 | index; }

SdkCodeEvent::Tier TierOf(uint32_t flags) {
  switch (flags & 0xff) {
    case PROFD_CODE_UNOPTIMIZED:
      return SdkCodeEvent::Tier::kUnoptimized;
    case PROFD_CODE_OPTIMIZED:
      return SdkCodeEvent::Tier::kOptimized;
    case PROFD_CODE_STUB:
      return SdkCodeEvent::Tier::kStub;
    default:
      return SdkCodeEvent::Tier::kUnknown;
  }
}

}  // namespace

std::vector<SdkCodeEvent> CodeReader::Read() {
  // Later events wait. Otherwise a load could be seen without the retirement that made room for it.
  const MonoTime now = Now();
  const std::span<const uint32_t> changes = segment_.code().changes;
  seen_changes_.resize(changes.size());
  name_budget_ = kNameBytesPerRead;
  std::vector<SdkCodeEvent> events;
  for (size_t group = 0; group < changes.size(); ++group) {
    const uint32_t change = LoadShared(changes[group]);
    if (change == seen_changes_[group]) continue;
    const size_t end = (group + 1) * PROFD_SLOTS_PER_GROUP;
    known_.resize(std::max(known_.size(), end));
    bool done = true;
    for (size_t index = end - PROFD_SLOTS_PER_GROUP; index < end; ++index) {
      done &= ReadSlot(index, now, events);
    }
    if (done) seen_changes_[group] = change;
  }
  last_read_ = now;
  caught_up_ |= !has_backlog();
  std::ranges::sort(events, {}, [](const SdkCodeEvent& event) {
    return std::tuple(event.time, event.kind, event.id);
  });
  return events;
}

bool CodeReader::ReadSlot(size_t index, MonoTime now, std::vector<SdkCodeEvent>& events) {
  const std::optional<profd_code_slot> slot = segment_.code().Read(index);
  Known& known = known_[index];
  if (!known.live.empty() && (!slot || slot->life.version != known.version)) {
    // Its end was overwritten. All that is certain is that it was live at the last read.
    ++missed_;
    Retire(index, last_read_, events);
  }
  if (!slot) return false;
  if (slot->life.version != known.version) {
    if (segment_.FromTargetTime(slot->life.from) > now || !ReadLoad(index, *slot, events)) {
      return false;
    }
  }
  if (known.live.empty() || slot->life.until == 0) return true;
  const MonoTime until = segment_.FromTargetTime(slot->life.until);
  if (until > now) return false;
  const MonoTime from = std::min(segment_.FromTargetTime(slot->life.from), now);
  Retire(index, std::max(until, from + Duration(1)), events);
  return true;
}

bool CodeReader::ReadLoad(size_t index, const profd_code_slot& slot,
                          std::vector<SdkCodeEvent>& events) {
  if (has_backlog()) return false;
  Known& known = known_[index];
  if (caught_up_) missed_ += (slot.life.version - known.version) / 2 - 1;
  known.version = slot.life.version;
  if (slot.size == 0) return true;

  const AddressRange range = {slot.start, slot.start + slot.size};
  std::optional<SdkName> name = segment_.ReadName(slot.name);
  if (!name || range.empty()) {
    name_budget_ -= PROFD_MAX_NAME_BYTES;
    ++missed_;
    return true;
  }
  known.live = range;
  std::optional<SdkName> file = segment_.ReadName(slot.file);
  if (!file && slot.file >= PROFD_FIRST_NAME) name_budget_ -= PROFD_MAX_NAME_BYTES;
  const SdkCodeEvent& load = events.emplace_back(SdkCodeEvent{
      .kind = SdkCodeEvent::Kind::kLoad,
      .time = segment_.FromTargetTime(slot.life.from),
      .id = IdOf(index, known.version),
      .range = range,
      .name = std::move(name->text),
      .file = file ? std::move(file->text) : "",
      .line = slot.line,
      .tier = TierOf(slot.flags),
      .invisible = (slot.flags & PROFD_CODE_INVISIBLE) != 0,
  });
  name_budget_ -= sizeof load + load.name.size() + load.file.size();
  return true;
}

void CodeReader::Retire(size_t index, MonoTime time, std::vector<SdkCodeEvent>& events) {
  Known& known = known_[index];
  events.push_back({.kind = SdkCodeEvent::Kind::kRetire,
                    .time = time,
                    .id = IdOf(index, known.version),
                    .range = std::exchange(known.live, {})});
}

bool CodeReader::IsLive(uint64_t id) const {
  const std::optional<profd_code_slot> slot = segment_.code().Read(static_cast<uint32_t>(id));
  return slot && slot->life.version == id >> 32 && slot->life.until == 0;
}

uint64_t CodeReader::lost() const { return missed_ + LoadShared(segment_.header().code_dropped); }

}  // namespace profd
