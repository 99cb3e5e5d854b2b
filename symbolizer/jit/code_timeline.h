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

namespace profd {

// What a jitdump adds to a name. Offsets count from the start of the code, so they survive a move.
struct JitDetails {
  struct Line {
    uint32_t offset = 0;
    uint32_t line = 0;
    // Index in `files`.
    uint32_t file = 0;
  };

  // By ascending offset. Each holds until the next.
  std::vector<Line> lines;
  // A name is empty where it is unknown.
  std::vector<std::string> files;
  // Unwind tables, and the offset at which they take themselves to lie.
  std::vector<uint8_t> eh_frame;
  uint64_t eh_frame_offset = 0;

  // Null before the first line.
  const Line* LineAt(uint64_t offset) const;
};

// A region of code that a runtime has named.
struct JitCode {
  enum class Tier : uint8_t { kUnknown, kUnoptimized, kOptimized, kStub };

  AddressRange range;
  std::string name;
  // Where its function is declared. Empty and 0 if unknown.
  std::string file;
  uint32_t line = 0;
  Tier tier = Tier::kUnknown;
  bool invisible = false;
  // May be null.
  std::shared_ptr<const JitDetails> details;

  bool operator==(const JitCode&) const = default;
};

// When something happened: not before `earliest`, and by `latest`.
struct Moment {
  MonoTime earliest;
  MonoTime latest;

  static Moment Exactly(MonoTime time) { return {time, time}; }
  bool exact() const { return earliest == latest; }
};

struct Ownership {
  enum class Kind : uint8_t {
    kNone,
    kOwned,
    // The address changed owner at about that time. `code` is one of the two.
    kReused,
  };

  Kind kind = Kind::kNone;
  std::shared_ptr<const JitCode> code;
  Moment loaded;
  // Whether the code has since been unloaded or overwritten.
  bool dead = false;
  // The answer is the same for all later times before this one.
  MonoTime valid_until = MonoTime::max();
};

// Which code owned an address at a given time. A new owner closes the lifetime of whatever it
// overlaps, so old samples keep their names. Its memory is bounded. Thread-safe: code arrives on
// one thread while fetches ask on others.
class CodeTimeline {
 public:
  static constexpr uint64_t kLargestCode = uint64_t{1} << 32;
  static constexpr size_t kMostLiveCode = 2'000'000;
  static constexpr size_t kMostDeadCode = 200'000;
  // For names, lines and unwind tables.
  static constexpr size_t kMostLiveBytes = size_t{256} << 20;
  static constexpr size_t kMostDeadBytes = size_t{32} << 20;

  CodeTimeline() = default;
  // For a forked process, which keeps the code that its parent had at the time.
  CodeTimeline(std::shared_ptr<const CodeTimeline> parent, MonoTime forked_at);

  // Calls come in time order. Runtimes publish late, so where `when` is not exact, an address's
  // first owner also gets the samples from before it. False if the code exceeds a limit.
  bool Load(JitCode code, Moment when);
  void Unload(AddressRange range, Moment when);
  // For a map that lists all live code each time: unloads what it has not listed since `since`.
  void UnloadUnlisted(MonoTime since, MonoTime when);

  // Forgets code that was dead by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);

  Ownership OwnerAt(VirtualAddress address, MonoTime time) const;

  // The live code that was published under this very name. It searches all of it.
  std::optional<AddressRange> FindLive(std::string_view name) const;

  // Whether any code, inherited or not, has come with unwind tables. It takes no lock.
  bool has_unwind_tables() const {
    return has_unwind_tables_ || (parent_ != nullptr && parent_->has_unwind_tables());
  }

  // Live and dead.
  size_t size() const;
  // Inherited code counts too.
  bool empty() const { return size() == 0 && (parent_ == nullptr || parent_->empty()); }

 private:
  struct Entry {
    std::shared_ptr<const JitCode> code;
    Moment loaded;
    Moment unloaded = Moment::Exactly(MonoTime::max());
    // When it was last published.
    MonoTime listed;
    // It replaced code that was too short-lived to keep.
    bool had_predecessor = false;
  };

  // What the address's history holds on either side of a time.
  struct Neighbours {
    // The first owner that was not certainly gone by then.
    const Entry* current = nullptr;
    bool has_earlier = false;
  };

  // Returns whether it dropped an entry instead of keeping it as dead.
  bool CloseLocked(AddressRange range, Moment when);
  void BuryLocked(Entry entry, Moment when);
  void ForgetOldestLocked();
  Neighbours NeighboursLocked(VirtualAddress address, MonoTime time) const;
  Ownership InheritedOwner(VirtualAddress address) const;

  const std::shared_ptr<const CodeTimeline> parent_;
  const MonoTime forked_at_;
  const int ancestors_ = 0;

  std::atomic<bool> has_unwind_tables_ = false;

  mutable std::mutex mutex_;
  absl::btree_map<VirtualAddress, Entry> live_;
  // In order of death.
  std::deque<Entry> dead_;
  // The same, by blocks of address space of about each entry's size.
  absl::flat_hash_map<uint64_t, std::vector<const Entry*>> dead_by_block_;
  // Owners that died before this may have been forgotten.
  MonoTime forgotten_until_;
  size_t live_bytes_ = 0;
  size_t dead_bytes_ = 0;
};

}  // namespace profd
