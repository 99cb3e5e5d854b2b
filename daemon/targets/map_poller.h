#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "daemon/targets/perf_map_follower.h"

namespace profd {

// The thread that polls perf maps, so that a large one cannot hold up sampling. Thread-safe.
class MapPoller {
 public:
  MapPoller() : thread_([this] { Run(); }) {}
  ~MapPoller();

  // It is polled until it is done.
  void Add(std::shared_ptr<PerfMapFollower> follower);
  // To be called after followers were told of samples or finished, which may have made one due.
  void Reconsider();

 private:
  void Run();
  MonoTime NextDueLocked() const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<PerfMapFollower>> followers_;
  MonoTime sleeps_until_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace profd
