#include "symbolizer/jit/code_timeline.h"

#include <algorithm>
#include <array>
#include <span>
#include <thread>

namespace profd {
namespace {

// A chain of forks without exec is cut here, so that it cannot hold every ancestor in memory.
constexpr int kMaxAncestors = 16;
// About what a region takes, beyond its names and tables.
constexpr size_t kRegionBytes = 256;
// Each of these keeps some work to a few milliseconds, or far less.
constexpr int kStepsPerYield = 256;
constexpr int kMaxForgottenAtOnce = 8192;
constexpr size_t kMaxFreedInPlace = 32'768;
constexpr size_t kMaxSearched = 262'144;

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

// The lock, for work of any length.
class CodeTimeline::YieldingLock {
 public:
  explicit YieldingLock(FairMutex& mutex) : held_(mutex) {}

  // Now and then this lets others in, so no iterator outlasts it.
  void Step() {
    if (++steps_ % kStepsPerYield == 0) Without([] {});
  }

  template <typename Work>
  void Without(Work work) {
    held_.unlock();
    work();
    held_.lock();
  }

 private:
  std::unique_lock<FairMutex> held_;
  uint64_t steps_ = 0;
};

CodeTimeline::CodeTimeline(const std::shared_ptr<const CodeTimeline>& parent, MonoTime forked_at)
    : memory_(parent->memory_),
      parent_(parent->ancestors_ < kMaxAncestors ? parent : nullptr),
      forked_at_(forked_at),
      ancestors_(parent_ != nullptr ? parent_->ancestors_ + 1 : 0) {}

CodeTimeline::CodeTimeline(CodeTimeline* whole)
    : memory_(whole->memory_),
      whole_(whole),
      parent_(whole->parent_),
      forked_at_(whole->forked_at_) {}

std::shared_ptr<CodeTimeline> CodeTimeline::AddSource(const std::shared_ptr<CodeTimeline>& whole,
                                                      Source source) {
  std::unique_ptr<CodeTimeline> added(new CodeTimeline(whole.get()));
  const std::lock_guard lock(whole->mutex_);
  std::atomic<CodeTimeline*>* link = &whole->first_source_;
  while (source == Source::kPerfMap && *link != nullptr) link = &link->load()->next_source_;
  added->next_source_ = link->load();
  *link = added.get();
  return {whole, whole->sources_.emplace_back(std::move(added)).get()};
}

CodeTimeline::~CodeTimeline() {
  quota_.Release();
  if (live_.size() + dead_.size() <= kMaxFreedInPlace) return;
  try {
    std::thread([live = std::move(live_), dead = std::move(dead_),
                 blocks = std::move(dead_by_block_)] {
    }).detach();
  } catch (const std::system_error&) {
    // It has been freed on this thread after all.
    return;
  }
}

bool CodeTimeline::Load(JitCode code, Moment when) {
  if (!IsPossible(code.range)) return false;
  const size_t bytes = BytesOf(code);
  YieldingLock lock(mutex_);
  // A runtime that writes its whole map again repeats what has not changed.
  const auto same_start = live_.find(code.range.start);
  if (same_start != live_.end() && *same_start->second.code == code) return true;

  bool fits = std::max(code.name.size(), code.file.size()) <= kLongestName;
  if (fits && !quota_.HasRoomFor(kRegionBytes + bytes)) {
    lock.Without([&] { fits = quota_.MakeRoomFor(kRegionBytes + bytes); });
  }
  const bool had_predecessor = Close(lock, code.range, when) || has_unknown_live_code_;
  const CodeLimits& limits = memory_.limits();
  if (!fits || live_.size() >= limits.live_regions || live_bytes_ + bytes > limits.live_bytes) {
    ++dropped_;
    NoteUnknownCodeLocked(when.earliest);
    return false;
  }
  live_bytes_ += bytes;
  quota_.Add(kRegionBytes + bytes);
  if (code.details != nullptr && !code.details->eh_frame.empty()) {
    (whole_ != nullptr ? whole_ : this)->has_unwind_tables_ = true;
  }
  const VirtualAddress start = code.range.start;
  live_.emplace(start, Entry{.code = std::make_shared<const JitCode>(std::move(code)),
                             .loaded = when,
                             .had_predecessor = had_predecessor});
  return true;
}

void CodeTimeline::Unload(AddressRange range, Moment when) {
  YieldingLock lock(mutex_);
  if (!range.empty()) Close(lock, range, when);
}

void CodeTimeline::UnloadAll(Moment when) {
  YieldingLock lock(mutex_);
  NoteUnknownCodeLocked(when.earliest);
  Close(lock, {0, UINT64_MAX}, when);
}

bool CodeTimeline::Close(YieldingLock& lock, AddressRange range, Moment when) {
  for (bool left_out = false;; lock.Step()) {
    auto next = live_.upper_bound(range.start);
    if (next != live_.begin() && std::prev(next)->second.code->range.Overlaps(range)) --next;
    if (next == live_.end() || next->first >= range.end) return left_out;
    Entry entry = TakeLiveLocked(next);
    const AddressRange old = entry.code->range;
    // Code that came and went between two looks can own no sample.
    const bool covered = range.start <= old.start && old.end <= range.end;
    if (when.earliest <= entry.loaded.earliest && (covered || when.exact())) {
      left_out = true;
      continue;
    }
    AddDeadLocked(std::move(entry), when);
    TrimDead(lock);
  }
}

CodeTimeline::Entry CodeTimeline::TakeLiveLocked(LiveCode::iterator live) {
  Entry entry = std::move(live->second);
  live_.erase(live);
  const size_t bytes = BytesOf(*entry.code);
  live_bytes_ -= bytes;
  quota_.Remove(kRegionBytes + bytes);
  return entry;
}

void CodeTimeline::AddDeadLocked(Entry entry, Moment when) {
  if (!dead_.empty() && dead_.front().unloaded.latest <= needed_from_) ForgetOldestLocked();
  entry.unloaded = when;
  const size_t bytes = BytesOf(*entry.code);
  dead_bytes_ += bytes;
  quota_.Add(kRegionBytes + bytes);
  const Entry& dead = dead_.emplace_back(std::move(entry));
  ForEachBlock(dead.code->range, [&](uint64_t key) {
    Block& block = dead_by_block_[key];
    if (block.size() == memory_.limits().dead_regions_per_block) ++crowded_blocks_;
    block.regions.push_back({dead.code->range, &dead});
  });
}

void CodeTimeline::TrimDead(YieldingLock& lock) {
  const CodeLimits& limits = memory_.limits();
  while (dead_.size() > limits.dead_regions || dead_bytes_ > limits.dead_bytes ||
         crowded_blocks_ > 0) {
    ForgetOldestLocked();
    lock.Step();
  }
}

void CodeTimeline::ForgetBefore(MonoTime time) {
  for (CodeTimeline* source = first_source_; source; source = source->next_source_) {
    source->ForgetBefore(time);
  }
  const std::lock_guard lock(mutex_);
  needed_from_ = time;
  for (int count = 0; count < kMaxForgottenAtOnce && !dead_.empty(); ++count) {
    if (dead_.front().unloaded.latest > time) return;
    ForgetOldestLocked();
  }
}

void CodeTimeline::ForgetOldestLocked() {
  const Entry& oldest = dead_.front();
  ForEachBlock(oldest.code->range, [&](uint64_t key) {
    const auto found = dead_by_block_.find(key);
    Block& block = found->second;
    ++block.first;
    if (block.size() == memory_.limits().dead_regions_per_block) --crowded_blocks_;
    if (block.size() == 0) return dead_by_block_.erase(found);
    if (block.first < block.size()) return;
    block = {.regions = {block.regions.end() - block.size(), block.regions.end()}};
  });
  if (oldest.unloaded.latest > needed_from_) {
    ++dropped_;
    inherits_until_ = std::min(inherits_until_, oldest.loaded.earliest);
  }
  forgotten_until_ = std::max(forgotten_until_, oldest.unloaded.latest);
  const size_t bytes = BytesOf(*oldest.code);
  dead_bytes_ -= bytes;
  quota_.Remove(kRegionBytes + bytes);
  dead_.pop_front();
  // A table keeps its size by itself, which no quota counts.
  if (dead_by_block_.capacity() > 16 * (dead_by_block_.size() + 16)) dead_by_block_.rehash(0);
}

void CodeTimeline::NoteUnknownCodeLocked(MonoTime since) {
  has_unknown_live_code_ = true;
  inherits_until_ = std::min(inherits_until_, since);
}

bool CodeTimeline::Evict(CodeQuota::Scope scope) {
  const std::lock_guard lock(mutex_);
  if (!dead_.empty()) {
    for (int step = 0; step < kStepsPerYield && !dead_.empty(); ++step) ForgetOldestLocked();
    return true;
  }
  if (scope == CodeQuota::Scope::kDeadOnly || live_.empty()) return false;
  for (size_t left = std::min<size_t>(kStepsPerYield, live_.size() / 8 + 1); left > 0; --left) {
    NoteUnknownCodeLocked(TakeLiveLocked(live_.begin()).loaded.earliest);
    ++dropped_;
  }
  return true;
}

CodeTimeline::Neighbours CodeTimeline::NeighboursLocked(VirtualAddress address,
                                                        MonoTime time) const {
  Neighbours found;
  if (const auto after = live_.upper_bound(address); after != live_.begin()) {
    const Entry& live = std::prev(after)->second;
    if (live.code->range.Contains(address)) found.current = &live;
  }
  if (found.current != nullptr && found.current->loaded.latest <= time) return found;

  using Region = Block::Region;
  const auto holds_address = [&](const Region& region) { return region.range.Contains(address); };
  for (const int bits : kBlockBits) {
    const auto block = dead_by_block_.find(BlockOf(address, bits));
    if (block == dead_by_block_.end()) continue;
    const auto regions = std::span(block->second.regions).subspan(block->second.first);
    const auto not_gone = std::ranges::partition_point(
        regions, [&](const Region& region) { return region.entry->unloaded.latest <= time; });
    found.has_earlier |= std::any_of(regions.begin(), not_gone, holds_address);
    const auto first = std::find_if(not_gone, regions.end(), holds_address);
    if (first == regions.end()) continue;
    const auto order = [](const Entry* entry) {
      return std::pair(entry->unloaded.latest, entry->loaded.latest);
    };
    if (found.current == nullptr || order(first->entry) < order(found.current)) {
      found.current = first->entry;
    }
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
  const MonoTime unread_since = unread_since_;
  Ownership owner = RecordedOwnerAt(address, time);
  if (owner.kind != Ownership::Kind::kOwned) return owner;
  if (time < unread_since) {
    owner.valid_until = std::min(owner.valid_until, unread_since);
  } else {
    owner.kind = Ownership::Kind::kReused;
  }
  return owner;
}

Ownership CodeTimeline::RecordedOwnerAt(VirtualAddress address, MonoTime time) const {
  const Ownership inherited = InheritedOwner(address);
  CodeClaim claim = ClaimAt(address, time, inherited);
  for (const CodeTimeline* source = first_source_; source; source = source->next_source_) {
    claim = Prevailing(claim, source->ClaimAt(address, time, inherited), time);
  }
  return std::move(claim.owner);
}

CodeClaim CodeTimeline::ClaimAt(VirtualAddress address, MonoTime time, Ownership inherited) const {
  using Kind = Ownership::Kind;
  const bool was_inherited = inherited.kind != Kind::kNone;
  const std::lock_guard lock(mutex_);
  const auto [entry, has_earlier] = NeighboursLocked(address, time);
  if (was_inherited) inherited.valid_until = inherits_until_;
  if (has_earlier || time >= inherits_until_) inherited = {};
  const bool is_inherited = inherited.kind != Kind::kNone;
  if (entry == nullptr) return {.owner = std::move(inherited), .is_inherited = is_inherited};

  const auto answer = [this, entry = entry](Kind kind, MonoTime until, Moment change = {}) {
    const bool dead = entry->unloaded.latest != MonoTime::max();
    return CodeClaim{.owner = {kind, entry->code, entry->loaded, dead, until},
                     .change = change,
                     .had_predecessor = entry->had_predecessor,
                     .is_known_live = whole_ == nullptr};
  };
  const auto reused = [&](Moment change) { return answer(Kind::kReused, change.latest, change); };
  if (time >= entry->unloaded.earliest) return reused(entry->unloaded);
  const bool is_first_owner =
      !has_earlier && !entry->had_predecessor && !was_inherited && time >= forgotten_until_;
  if (time >= entry->loaded.latest || (is_first_owner && !entry->loaded.exact())) {
    return answer(Kind::kOwned, entry->unloaded.earliest);
  }
  if (time >= entry->loaded.earliest) return reused(entry->loaded);
  inherited.dead = true;
  inherited.valid_until = std::min(inherited.valid_until, entry->loaded.earliest);
  return {.owner = std::move(inherited), .is_inherited = is_inherited};
}

std::optional<AddressRange> CodeTimeline::FindLive(std::string_view name) const {
  for (const CodeTimeline* source = first_source_; source; source = source->next_source_) {
    if (const std::optional<AddressRange> found = source->FindLive(name)) return found;
  }
  const std::lock_guard lock(mutex_);
  size_t searched = 0;
  for (const auto& [address, entry] : live_) {
    if (++searched > kMaxSearched) break;
    if (entry.code->name == name) return entry.code->range;
  }
  return std::nullopt;
}

size_t CodeTimeline::size() const {
  size_t size = 0;
  for (const CodeTimeline* source = first_source_; source; source = source->next_source_) {
    size += source->size();
  }
  const std::lock_guard lock(mutex_);
  return size + live_.size() + dead_.size();
}

uint64_t CodeTimeline::dropped() const {
  uint64_t dropped = dropped_;
  for (const CodeTimeline* source = first_source_; source; source = source->next_source_) {
    dropped += source->dropped_;
  }
  return dropped;
}

}  // namespace profd
