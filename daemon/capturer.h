#pragma once

#include <vector>

#include "daemon/access/scope.h"
#include "daemon/account.h"
#include "daemon/capture.h"
#include "daemon/options.h"
#include "daemon/targets/target_table.h"
#include "daemon/thread_watch.h"

namespace profd {

// Copies out what a call needs of the ingest thread's state. Valid within one task on that thread.
struct Capturer {
  // See Scope::PickFrom.
  absl::StatusOr<std::vector<TargetFacts>> Pick(const Scope& scope) const;
  Capture Take(const v1::FetchRequest& request, TimeRange window, const Scope& scope) const;
  // These two are without samples. The second has the targets' heaps.
  Capture TakeTargets(absl::FunctionRef<bool(Target&)> wanted) const;
  Capture Describe(const Scope& scope) const;
  void AddTarget(Target& target, Capture& capture) const;
  // As Coverage::Add takes them. Live blocks are known only from a heap's latest round.
  std::optional<std::vector<TimeRange>> RoundsOf(Target& target, SampleKind kind, bool live) const;

  TargetTable& targets;
  const Recorder& recorder;
  WaitWatcher& waits;
  const Account& account;
  const ProfilerOptions& options;
  // Longer than that of the options while profd is overloaded.
  Duration period;
  // The likely cause of CPU time without samples.
  std::string blind_spot;
  // From the last clear, to the time up to which every sample and loss is recorded.
  TimeRange recorded;
};

}  // namespace profd
