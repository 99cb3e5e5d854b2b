#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "engine/tracking/retry_schedule.h"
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
  // For a target that needs repair.
  void Add(pid_t pid, MonoTime now) { schedule_.Add(pid, now); }
  // To be called when the target ends.
  void Remove(pid_t pid);

  // Makes the repairs that are due, for some milliseconds at most. Returns whether it has put off
  // any that are urgent.
  bool Run(const TargetsByPid& running, Recheck recheck);

 private:
  void UrgeAll(const TargetsByPid& running, MonoTime now);

  WorkClock clock_;
  RetrySchedule schedule_{std::chrono::milliseconds(100), std::chrono::minutes(1)};
  bool missed_events_ = false;
  MonoTime next_full_repair_;
  // Those that await their Recheck.
  absl::flat_hash_set<pid_t> unchecked_;
};

}  // namespace profd
