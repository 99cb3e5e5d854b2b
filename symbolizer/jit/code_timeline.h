#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/clock.h"

namespace profd {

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

  CodeTimeline() = default;
  // For a forked process, which keeps the code that its parent had at the time.
  CodeTimeline(std::shared_ptr<const CodeTimeline> parent, MonoTime forked_at);

  // Calls come in time order. Runtimes publish late, so where `when` is not exact, an address's
  // first owner also gets the samples from before it. False if the code exceeds a limit.
  bool Load(JitCode code, Moment when);
  void Unload(AddressRange range, Moment when);

  // Forgets code that was dead by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);

  Ownership OwnerAt(VirtualAddress address, MonoTime time) const;

  // Live and dead.
  size_t size() const;

 private:
  struct Entry {
    std::shared_ptr<const JitCode> code;
    Moment loaded;
    Moment unloaded = Moment::Exactly(MonoTime::max());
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
  void ForgetOldestLocked();
  Neighbours NeighboursLocked(VirtualAddress address, MonoTime time) const;
  Ownership InheritedOwner(VirtualAddress address) const;

  const std::shared_ptr<const CodeTimeline> parent_;
  const MonoTime forked_at_;
  const int ancestors_ = 0;

  mutable std::mutex mutex_;
  absl::btree_map<VirtualAddress, Entry> live_;
  // In order of death.
  std::deque<Entry> dead_;
  // The same, by blocks of address space of about each entry's size.
  absl::flat_hash_map<uint64_t, std::vector<const Entry*>> dead_by_block_;
  // Owners that died before this may have been forgotten.
  MonoTime forgotten_until_;
};

}  // namespace profd
