#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/io/scoped_fd.h"
#include "collector/threads/wake_clock.h"
#include "engine/tracking/code/code_follower.h"

namespace profd {

// The thread that reads perf maps and jitdumps, so that a large one cannot hold up sampling. It
// wakes when a file is written to, which dates a map's lines. Thread-safe.
class MapPoller {
 public:
  MapPoller();

  // It is polled until it is done.
  void Add(std::shared_ptr<CodeFollower> follower);
  // To be called after followers were told of samples or finished, which may have made one due.
  void Reconsider();

 private:
  void Run(const std::stop_token& stop);
  void PollDue(const std::vector<std::shared_ptr<CodeFollower>>& followers, MonoTime quiet_until);
  void Wake() const;
  // Returns a time until which no watched file was written to during the sleep.
  MonoTime Sleep(MonoTime until, WakeClock& clock);
  void PassOnChanges(MonoTime quiet_until);
  bool Watch(const TargetFile& file, const std::shared_ptr<CodeFollower>& follower);
  void DropFinishedWatches();
  MonoTime NextDueLocked() const;

  const ScopedFd wake_;
  // Invalid if the user has no inotify instance left. Files are then polled more often.
  const ScopedFd changes_;
  // By watch descriptor, for this thread only. A forked child may share its parent's file.
  absl::flat_hash_map<int, std::vector<std::shared_ptr<CodeFollower>>> watches_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<CodeFollower>> followers_;
  MonoTime sleeps_until_;
  std::jthread thread_;
};

}  // namespace profd
