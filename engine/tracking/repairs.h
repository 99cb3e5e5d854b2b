#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "engine/tracking/target.h"

namespace profd {

// Has targets read /proc for what events have not told them: one that lacks a mapping, until it has
// it, and all of them after events were missed. Owned by the ingest thread.
class Repairs {
 public:
  // Called once for each target whose children and exit may have been missed too. It may add
  // targets.
  using Recheck = absl::FunctionRef<void(Target& target, bool was_read)>;

  explicit Repairs(const Clock& clock) : clock_(clock) {}

  void NoteMissedEvents() { missed_events_ = true; }
  // For a target that needs repair. One that is listed already keeps its turn.
  void Add(pid_t pid, MonoTime now) {
    pending_.try_emplace(pid, Repair{now, now + kShortestPause});
  }
  // To be called when the target ends.
  void Remove(pid_t pid) { pending_.erase(pid); }

  // Makes the repairs that are due, for some milliseconds at most. Returns whether it has put off
  // any that are urgent.
  bool Run(const TargetsByPid& running, Recheck recheck);

 private:
  // The longer one has been needed, the less often it is tried.
  static constexpr Duration kShortestPause = std::chrono::milliseconds(100);
  static constexpr Duration kLongestPause = std::chrono::minutes(1);

  struct Repair {
    MonoTime since;
    MonoTime due;
    bool awaits_recheck = false;
  };

  void UrgeAll(const TargetsByPid& running, MonoTime now);

  WorkClock clock_;
  absl::flat_hash_map<pid_t, Repair> pending_;
  bool missed_events_ = false;
  MonoTime next_full_repair_;
};

}  // namespace profd
