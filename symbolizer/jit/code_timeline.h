#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/clock.h"
#include "symbolizer/jit/code_claim.h"
#include "symbolizer/jit/code_memory.h"
#include "symbolizer/jit/fair_mutex.h"
#include "symbolizer/jit/jit_code.h"

namespace profd {

// Which code owned an address at a given time. A new owner closes the lifetime of whatever it
// overlaps, so old samples keep their names. Past the limits of its CodeMemory it drops code, whose
// samples then have no name, and never another's. Thread-safe, and no call keeps another waiting
// for long: code arrives on one thread while fetches and the unwinder ask on others.
//
// A process's timeline takes the SDK's code itself. Each file of names has a timeline within it,
// since files are read in no common order. The questions below cover them all.
class CodeTimeline {
 public:
  static constexpr uint64_t kLargestCode = uint64_t{1} << 32;
  static constexpr size_t kLongestName = size_t{64} << 10;

  enum class Source { kJitDump, kPerfMap };

  static bool IsPossible(AddressRange code) { return !code.empty() && code.size() <= kLargestCode; }

  // `memory` must outlive it.
  explicit CodeTimeline(CodeMemory& memory = CodeMemory::Common()) : memory_(memory) {}
  // For a forked process, which keeps the code that its parent had at the time.
  CodeTimeline(const std::shared_ptr<const CodeTimeline>& parent, MonoTime forked_at);
  CodeTimeline(const CodeTimeline&) = delete;
  CodeTimeline& operator=(const CodeTimeline&) = delete;
  ~CodeTimeline();

  // The timeline of one more file of `whole`'s process. It keeps `whole` alive.
  static std::shared_ptr<CodeTimeline> AddSource(const std::shared_ptr<CodeTimeline>& whole,
                                                 Source source);

  // Calls come in time order. Runtimes publish late, so where `when` is not exact, an address's
  // first owner also gets the samples from before it. False if the code is impossible or dropped.
  bool Load(JitCode code, Moment when);
  void Unload(AddressRange range, Moment when);
  // Changes were passed over, so any code may have been replaced.
  void UnloadAll(Moment when);
  // Changes from `time` on have yet to be read, so no later owner is certain. MonoTime::max() says
  // that there are none.
  void NoteUnreadSince(MonoTime time) { unread_since_ = time; }

  // Lets it forget, little by little, code that was dead by `time`, which no stored sample
  // precedes.
  void ForgetBefore(MonoTime time);

  Ownership OwnerAt(VirtualAddress address, MonoTime time) const;
  // The same by what has been read so far, for the reader itself.
  Ownership RecordedOwnerAt(VirtualAddress address, MonoTime time) const;

  // The live code that was published under this very name. It searches, and gives up on more code
  // than any real program has.
  std::optional<AddressRange> FindLive(std::string_view name) const;

  // Whether any code, inherited or not, has come with unwind tables. It takes no lock.
  bool has_unwind_tables() const {
    return has_unwind_tables_ || (parent_ != nullptr && parent_->has_unwind_tables());
  }

  // Live and dead.
  size_t size() const;
  // Inherited code counts too.
  bool empty() const { return size() == 0 && (parent_ == nullptr || parent_->empty()); }
  // Regions that were refused, or forgotten while samples may still need them.
  uint64_t dropped() const;
  CodeMemory& memory() const { return memory_; }

 private:
  struct Entry {
    std::shared_ptr<const JitCode> code;
    Moment loaded;
    Moment unloaded = Moment::Exactly(MonoTime::max());
    // It may have replaced code that was not kept.
    bool had_predecessor = false;
  };

  // The dead entries in one block of address space, in order of death.
  struct Block {
    struct Region {
      AddressRange range;
      const Entry* entry = nullptr;
    };

    std::vector<Region> regions;
    // Those before this have been forgotten.
    size_t first = 0;

    size_t size() const { return regions.size() - first; }
  };

  using LiveCode = absl::btree_map<VirtualAddress, Entry>;
  class YieldingLock;

  // What the address's history holds on either side of a time.
  struct Neighbours {
    // The first owner that was not certainly gone by then.
    const Entry* current = nullptr;
    bool has_earlier = false;
  };

  explicit CodeTimeline(CodeTimeline* whole);

  // Returns whether it left out an entry that was too short-lived to keep as dead.
  bool Close(YieldingLock& lock, AddressRange range, Moment when);
  void TrimDead(YieldingLock& lock);
  Entry TakeLiveLocked(LiveCode::iterator live);
  void AddDeadLocked(Entry entry, Moment when);
  void ForgetOldestLocked();
  void NoteUnknownCodeLocked(MonoTime since);
  bool Evict(CodeQuota::Scope scope);
  Neighbours NeighboursLocked(VirtualAddress address, MonoTime time) const;
  Ownership InheritedOwner(VirtualAddress address) const;
  // By this timeline's own entries alone.
  CodeClaim ClaimAt(VirtualAddress address, MonoTime time, Ownership inherited) const;

  CodeMemory& memory_;
  // Null unless this is a file's timeline.
  CodeTimeline* const whole_ = nullptr;
  const std::shared_ptr<const CodeTimeline> parent_;
  const MonoTime forked_at_;
  const int ancestors_ = 0;

  std::atomic<bool> has_unwind_tables_ = false;
  std::atomic<MonoTime> unread_since_ = MonoTime::max();
  std::atomic<uint64_t> dropped_ = 0;

  // `sources_` as a list that needs no lock, with the jitdumps first.
  std::atomic<CodeTimeline*> first_source_ = nullptr;
  std::atomic<CodeTimeline*> next_source_ = nullptr;

  mutable FairMutex mutex_;
  std::vector<std::unique_ptr<CodeTimeline>> sources_;
  LiveCode live_;
  // In order of death.
  std::deque<Entry> dead_;
  // The same, by blocks of address space of about each entry's size.
  absl::flat_hash_map<uint64_t, Block> dead_by_block_;
  // How many of those are over their limit.
  size_t crowded_blocks_ = 0;
  // No stored sample precedes this.
  MonoTime needed_from_;
  // Owners that died before this may have been forgotten.
  MonoTime forgotten_until_;
  // From then on, code that is not known here may have replaced the parent's.
  MonoTime inherits_until_ = MonoTime::max();
  bool has_unknown_live_code_ = false;
  size_t live_bytes_ = 0;
  size_t dead_bytes_ = 0;
  // Last, since other threads reach the above through it.
  CodeQuota quota_{memory_, [this](CodeQuota::Scope scope) { return Evict(scope); }};
};

}  // namespace profd
