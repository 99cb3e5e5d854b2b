#include "symbolizer/address_space.h"

#include <algorithm>
#include <atomic>

namespace profd {
namespace {

uint64_t OffsetBias(const Mapping& mapping) { return mapping.range.start - mapping.file_offset; }

bool HoldsTheSame(const Mapping& a, const Mapping& b) {
  return a.path == b.path && a.module == b.module && a.unreadable == b.unreadable &&
         (a.path.empty() || OffsetBias(a) == OffsetBias(b));
}

// A file may be renamed, or become readable.
bool HoldsOtherCode(const Mapping& a, const Mapping& b) {
  if (a.holds_generated_code() && b.holds_generated_code()) return false;
  return a.inode != b.inode || OffsetBias(a) != OffsetBias(b) ||
         (a.module != nullptr && b.module != nullptr && a.module != b.module);
}

size_t BytesOf(const AddressSpace::Piece& piece) {
  return sizeof(piece) + sizeof(Mapping) + piece.mapping->path.size();
}

}  // namespace

bool AddressSpace::Covers(VirtualAddress address) const {
  const auto piece = live_.upper_bound(address);
  return piece != live_.end() && piece->second.range.Contains(address);
}

bool AddressSpace::Holds(const Mapping& mapping) const {
  const auto piece = live_.lower_bound(mapping.range.end);
  return piece != live_.end() && piece->second.range.start <= mapping.range.start &&
         HoldsTheSame(*piece->second.mapping, mapping);
}

void AddressSpace::Map(Mapping mapping, MonoTime when) {
  const AddressRange range = mapping.range;
  if (range.empty() || Holds(mapping)) return;
  const auto shared = std::make_shared<const Mapping>(std::move(mapping));
  std::vector<Piece> added;
  const auto add = [&](Piece piece, AddressRange part) {
    piece.range = part;
    if (!part.empty()) added.push_back(std::move(piece));
  };
  Piece fresh{.mapping = shared, .lifetime = {.from = when}};
  // The kernel lists a page of its own, [vsyscall], in every process.
  has_generated_code_ |= shared->holds_generated_code() && range.start >> 63 == 0;

  VirtualAddress uncovered = range.start;
  auto next = live_.upper_bound(range.start);
  while (next != live_.end() && next->second.range.start < range.end) {
    const Piece old = next->second;
    if (HoldsTheSame(*old.mapping, *shared)) {
      add(fresh, {uncovered, old.range.start});
      uncovered = old.range.end;
      ++next;
      continue;
    }
    add(old, {old.range.start, range.start});
    add(old, {range.end, old.range.end});
    if (HoldsOtherCode(*old.mapping, *shared)) fresh.is_recycled = next->second.is_recycled = true;
    next = Remove(next, Intersection(old.range, range), when);
  }
  add(fresh, {uncovered, range.end});
  for (Piece& piece : added) {
    bytes_ += BytesOf(piece);
    live_.emplace(piece.range.end, std::move(piece));
  }
}

void AddressSpace::Unmap(AddressRange range, MonoTime when) {
  for (auto next = live_.upper_bound(range.start);
       next != live_.end() && next->second.range.start < range.end;) {
    next = Remove(next, next->second.range, when);
  }
}

void AddressSpace::UnmapAllBut(std::span<const AddressRange> ranges, MonoTime when) {
  for (auto next = live_.begin(); next != live_.end();) {
    const AddressRange range = next->second.range;
    const auto kept = std::ranges::upper_bound(ranges, range.start, {}, &AddressRange::end);
    next =
        kept != ranges.end() && kept->Overlaps(range) ? std::next(next) : Remove(next, range, when);
  }
}

void AddressSpace::UnmapAll(MonoTime when) { UnmapAllBut({}, when); }

AddressSpace::Pieces::iterator AddressSpace::Remove(Pieces::iterator piece, AddressRange replaced,
                                                    MonoTime when) {
  Piece& old = piece->second;
  if (old.sampled) {
    if (dead_.size() >= kMaxDeadPieces) ForgetDead(kMaxDeadPieces / 4);
    old.range = replaced;
    old.lifetime.until = when;
    dead_.push_back(std::move(old));
  } else {
    bytes_ -= BytesOf(old);
  }
  return live_.erase(piece);
}

void AddressSpace::ForgetDead(size_t count) {
  for (const Piece& piece : std::span(dead_).first(count)) bytes_ -= BytesOf(piece);
  dead_.erase(dead_.begin(), dead_.begin() + count);
}

AddressSpace AddressSpace::Inherit() const {
  AddressSpace child;
  child.live_ = live_;
  if (lacks_records()) child.unrecorded_ = {unrecorded_.back()};
  child.has_generated_code_ = has_generated_code_;
  for (auto& [end, piece] : child.live_) {
    piece.sampled = false;
    child.bytes_ += BytesOf(piece);
  }
  return child;
}

void AddressSpace::NoteLostRecords(MonoTime since) {
  constexpr size_t kMaxSpells = 64;
  while (!unrecorded_.empty() &&
         (unrecorded_.back().until >= since || unrecorded_.size() == kMaxSpells)) {
    since = std::min(since, unrecorded_.back().from);
    unrecorded_.pop_back();
  }
  unrecorded_.push_back({.from = since});
}

void AddressSpace::NoteRecycled(AddressRange range) {
  for (auto next = live_.upper_bound(range.start);
       next != live_.end() && next->second.range.start < range.end; ++next) {
    next->second.is_recycled = true;
  }
}

void AddressSpace::NoteStale(VirtualAddress address) {
  const auto piece = live_.upper_bound(address);
  if (piece == live_.end() || !piece->second.range.Contains(address)) return;
  piece->second.doubted_from = lacks_records() ? unrecorded_.back().from : last_check_;
}

void AddressSpace::NoteChecked(MonoTime when) {
  last_check_ = when;
  if (lacks_records()) unrecorded_.back().until = when;
}

AddressSpace::Doubt AddressSpace::DoubtOf(const Piece& piece, MonoTime time) const {
  if (time >= piece.doubted_from) return {.exists = true};
  const auto spell = std::ranges::upper_bound(unrecorded_, time, {}, &TimeRange::until);
  if (!piece.is_recycled || spell == unrecorded_.end()) return {false, piece.doubted_from};
  const bool inside = spell->Contains(time);
  return {inside, std::min(inside ? spell->until : spell->from, piece.doubted_from)};
}

void AddressSpace::ForEachLive(absl::FunctionRef<void(const Piece&)> visit) const {
  for (const auto& [end, piece] : live_) visit(piece);
}

void AddressSpace::ForgetBefore(MonoTime time) {
  std::erase_if(unrecorded_, [&](TimeRange spell) { return spell.until <= time; });
  const auto is_gone = [&](const Piece& piece) { return piece.lifetime.until <= time; };
  ForgetDead(std::ranges::partition_point(dead_, is_gone) - dead_.begin());
}

std::optional<CodeSpan> AddressSpace::SpanAt(VirtualAddress address, size_t worker) {
  const auto found = live_.upper_bound(address);
  if (found == live_.end() || !found->second.range.Contains(address)) return std::nullopt;
  const std::atomic_ref sampled(found->second.sampled);
  if (!sampled.load(std::memory_order_relaxed)) sampled.store(true, std::memory_order_relaxed);
  const Mapping& mapping = *found->second.mapping;
  return CodeSpan{
      .range = found->second.range,
      .table = mapping.module != nullptr ? &mapping.module->unwind_table(worker) : nullptr,
      .address_bias = mapping.address_bias,
      .offset_bias = OffsetBias(mapping),
      .opaque = mapping.unreadable,
      .is_heap_hook = mapping.is_heap_hook};
}

const AddressSpace::Piece* AddressSpace::PieceAt(VirtualAddress address, MonoTime time) const {
  const auto holds = [&](const Piece& piece) {
    return piece.range.Contains(address) && piece.lifetime.Contains(time);
  };
  const auto live = live_.upper_bound(address);
  if (live != live_.end() && holds(live->second)) return &live->second;
  const auto not_gone = std::ranges::partition_point(
      dead_, [&](const Piece& piece) { return piece.lifetime.until <= time; });
  const auto dead = std::find_if(not_gone, dead_.end(), holds);
  return dead == dead_.end() ? nullptr : &*dead;
}

std::vector<std::shared_ptr<Module>> AddressSpace::SampledModules() const {
  std::vector<std::shared_ptr<Module>> modules;
  const auto add = [&](const Piece& piece) {
    if (piece.sampled && piece.mapping->module != nullptr) modules.push_back(piece.mapping->module);
  };
  for (const auto& [end, piece] : live_) add(piece);
  for (const Piece& piece : dead_) add(piece);
  std::ranges::sort(modules);
  modules.erase(std::unique(modules.begin(), modules.end()), modules.end());
  return modules;
}

}  // namespace profd
