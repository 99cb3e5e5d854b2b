#include "symbolizer/jit/code_timeline.h"

#include <algorithm>
#include <array>

namespace profd {
namespace {

// A chain of forks without exec is cut here, so that it cannot hold every ancestor in memory.
constexpr int kMostAncestors = 16;

// The block sizes, as powers of two. Code goes under the smallest that is at least its size, so it
// touches one block or two.
constexpr std::array<int, 5> kBlockBits = {10, 14, 18, 24, 32};
static_assert(uint64_t{1} << kBlockBits.back() == CodeTimeline::kLargestCode);

uint64_t BlockOf(VirtualAddress address, int bits) { return (address >> bits) << 6 | bits; }

template <typename Visit>
void ForEachBlock(AddressRange range, Visit visit) {
  const int bits = *std::ranges::find_if(
      kBlockBits, [&](int candidate) { return range.size() <= uint64_t{1} << candidate; });
  const uint64_t first = BlockOf(range.start, bits);
  const uint64_t last = BlockOf(range.end - 1, bits);
  visit(first);
  if (last != first) visit(last);
}

size_t BytesOf(const JitCode& code) {
  size_t bytes = code.name.size() + code.file.size();
  if (code.details == nullptr) return bytes;
  for (const std::string& file : code.details->files) bytes += sizeof(std::string) + file.size();
  return bytes + sizeof(JitDetails) + code.details->eh_frame.size() +
         code.details->lines.size() * sizeof(JitDetails::Line);
}

}  // namespace

const JitDetails::Line* JitDetails::LineAt(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(lines, offset, {}, &Line::offset);
  return after == lines.begin() ? nullptr : &*std::prev(after);
}

CodeTimeline::CodeTimeline(std::shared_ptr<const CodeTimeline> parent, MonoTime forked_at)
    : parent_(parent->ancestors_ < kMostAncestors ? std::move(parent) : nullptr),
      forked_at_(forked_at),
      ancestors_(parent_ != nullptr ? parent_->ancestors_ + 1 : 0) {}

bool CodeTimeline::Load(JitCode code, Moment when) {
  if (code.range.empty() || code.range.size() > kLargestCode) return false;
  const std::lock_guard lock(mutex_);
  // A runtime that writes its whole map again repeats what has not changed.
  const auto same_start = live_.find(code.range.start);
  if (same_start != live_.end() && *same_start->second.code == code) {
    same_start->second.listed = when.latest;
    return true;
  }

  const bool had_predecessor = CloseLocked(code.range, when);
  if (live_.size() >= kMostLiveCode || live_bytes_ + BytesOf(code) > kMostLiveBytes) return false;
  live_bytes_ += BytesOf(code);
  if (code.details != nullptr && !code.details->eh_frame.empty()) has_unwind_tables_ = true;
  const VirtualAddress start = code.range.start;
  live_.emplace(start, Entry{.code = std::make_shared<const JitCode>(std::move(code)),
                             .loaded = when,
                             .listed = when.latest,
                             .had_predecessor = had_predecessor});
  return true;
}

void CodeTimeline::Unload(AddressRange range, Moment when) {
  const std::lock_guard lock(mutex_);
  if (!range.empty()) CloseLocked(range, when);
}

void CodeTimeline::UnloadUnlisted(MonoTime since, MonoTime when) {
  const std::lock_guard lock(mutex_);
  for (auto next = live_.begin(); next != live_.end();) {
    Entry& entry = next->second;
    // Code with an exact time has come from somewhere other than the map.
    if (entry.listed >= since || (entry.loaded.exact() && entry.listed != MonoTime())) {
      ++next;
      continue;
    }
    live_bytes_ -= BytesOf(*entry.code);
    BuryLocked(std::move(entry), Moment::Exactly(when));
    next = live_.erase(next);
  }
}

bool CodeTimeline::CloseLocked(AddressRange range, Moment when) {
  auto next = live_.upper_bound(range.start);
  if (next != live_.begin() && std::prev(next)->second.code->range.Overlaps(range)) --next;
  bool dropped = false;
  for (; next != live_.end() && next->first < range.end; next = live_.erase(next)) {
    Entry& entry = next->second;
    const AddressRange old = entry.code->range;
    live_bytes_ -= BytesOf(*entry.code);
    // Code that came and went between two looks can own no sample.
    const bool covered = range.start <= old.start && old.end <= range.end;
    if (when.earliest <= entry.loaded.earliest && (covered || when.exact())) {
      dropped = true;
      continue;
    }
    BuryLocked(std::move(entry), when);
  }
  return dropped;
}

void CodeTimeline::BuryLocked(Entry entry, Moment when) {
  while (dead_.size() >= kMostDeadCode || dead_bytes_ > kMostDeadBytes) ForgetOldestLocked();
  entry.unloaded = when;
  dead_bytes_ += BytesOf(*entry.code);
  const Entry& dead = dead_.emplace_back(std::move(entry));
  ForEachBlock(dead.code->range, [&](uint64_t block) { dead_by_block_[block].push_back(&dead); });
}

void CodeTimeline::ForgetBefore(MonoTime time) {
  const std::lock_guard lock(mutex_);
  while (!dead_.empty() && dead_.front().unloaded.latest <= time) ForgetOldestLocked();
}

void CodeTimeline::ForgetOldestLocked() {
  ForEachBlock(dead_.front().code->range, [&](uint64_t block) {
    const auto entries = dead_by_block_.find(block);
    entries->second.erase(entries->second.begin());
    if (entries->second.empty()) dead_by_block_.erase(entries);
  });
  forgotten_until_ = std::max(forgotten_until_, dead_.front().unloaded.latest);
  dead_bytes_ -= BytesOf(*dead_.front().code);
  dead_.pop_front();
}

CodeTimeline::Neighbours CodeTimeline::NeighboursLocked(VirtualAddress address,
                                                        MonoTime time) const {
  Neighbours found;
  if (const auto after = live_.upper_bound(address); after != live_.begin()) {
    const Entry& live = std::prev(after)->second;
    if (live.code->range.Contains(address)) found.current = &live;
  }
  if (found.current != nullptr && found.current->loaded.latest <= time) return found;

  const auto holds_address = [&](const Entry* entry) {
    return entry->code->range.Contains(address);
  };
  for (const int bits : kBlockBits) {
    const auto block = dead_by_block_.find(BlockOf(address, bits));
    if (block == dead_by_block_.end()) continue;
    const std::vector<const Entry*>& entries = block->second;
    const auto not_gone = std::ranges::partition_point(
        entries, [&](const Entry* entry) { return entry->unloaded.latest <= time; });
    found.has_earlier |= std::any_of(entries.begin(), not_gone, holds_address);
    const auto first = std::find_if(not_gone, entries.end(), holds_address);
    if (first == entries.end()) continue;
    const auto order = [](const Entry* entry) {
      return std::pair(entry->unloaded.latest, entry->loaded.latest);
    };
    if (found.current == nullptr || order(*first) < order(found.current)) found.current = *first;
  }
  return found;
}

Ownership CodeTimeline::InheritedOwner(VirtualAddress address) const {
  if (parent_ == nullptr) return {};
  Ownership owner = parent_->OwnerAt(address, forked_at_);
  owner.dead = false;
  owner.valid_until = MonoTime::max();
  return owner;
}

Ownership CodeTimeline::OwnerAt(VirtualAddress address, MonoTime time) const {
  Ownership inherited = InheritedOwner(address);
  const std::lock_guard lock(mutex_);
  const auto [entry, has_earlier] = NeighboursLocked(address, time);
  if (has_earlier) inherited = {};
  if (entry == nullptr) return inherited;

  const auto answer = [entry = entry](Ownership::Kind kind, MonoTime until) {
    return Ownership{kind, entry->code, entry->loaded, entry->unloaded.latest != MonoTime::max(),
                     until};
  };
  if (time >= entry->unloaded.earliest) {
    return answer(Ownership::Kind::kReused, entry->unloaded.latest);
  }
  const bool is_first_owner = !has_earlier && !entry->had_predecessor &&
                              inherited.kind == Ownership::Kind::kNone && time >= forgotten_until_;
  if (time >= entry->loaded.latest || (is_first_owner && !entry->loaded.exact())) {
    return answer(Ownership::Kind::kOwned, entry->unloaded.earliest);
  }
  if (time >= entry->loaded.earliest) return answer(Ownership::Kind::kReused, entry->loaded.latest);
  inherited.dead = true;
  inherited.valid_until = entry->loaded.earliest;
  return inherited;
}

std::optional<AddressRange> CodeTimeline::FindLive(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, entry] : live_) {
    if (entry.code->name == name) return entry.code->range;
  }
  return std::nullopt;
}

size_t CodeTimeline::size() const {
  const std::lock_guard lock(mutex_);
  return live_.size() + dead_.size();
}

}  // namespace profd
