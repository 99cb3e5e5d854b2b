#pragma once

#include <memory>
#include <optional>

#include "daemon/access/scope.h"
#include "daemon/targets/thread_census.h"
#include "daemon/targets/wait_watcher.h"

namespace profd {

// All that reads the targets' threads from outside, within what a caller reaches.
// Owned by the ingest thread.
class ThreadWatch {
 public:
  ThreadWatch(TargetTable& targets, Recorder& recorder, bool kernel_frames,
              bool samples_stop_threads)
      : targets_(targets),
        recorder_(recorder),
        sighter_(recorder, kernel_frames),
        waits_(targets, recorder, sighter_, samples_stop_threads) {}

  WaitWatcher& waits() { return waits_; }
  // As WaitWatcher::Add.
  absl::StatusOr<int> WatchWaits(const Scope& scope);
  // Of every target, whatever else watches them.
  absl::Status KeepWatchingWaits(bool on);
  bool keeps_watching_waits() const { return lasting_watcher_.has_value(); }

  // The census must also be destroyed on this thread.
  std::unique_ptr<ThreadCensus> StartCensus(const Scope& scope);

 private:
  TargetTable& targets_;
  Recorder& recorder_;
  ThreadSighter sighter_;
  WaitWatcher waits_;
  std::optional<int> lasting_watcher_;
};

}  // namespace profd
