#include "daemon/targets/map_poller.h"

#include <pthread.h>

#include <algorithm>

namespace profd {

MapPoller::~MapPoller() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void MapPoller::Add(std::shared_ptr<PerfMapFollower> follower) {
  const std::lock_guard lock(mutex_);
  followers_.push_back(std::move(follower));
}

void MapPoller::Reconsider() {
  const std::lock_guard lock(mutex_);
  if (NextDueLocked() < sleeps_until_) changed_.notify_one();
}

MonoTime MapPoller::NextDueLocked() const {
  MonoTime next = MonoTime::max();
  for (const auto& follower : followers_) next = std::min(next, follower->due());
  return next;
}

void MapPoller::Run() {
  pthread_setname_np(pthread_self(), "profd-maps");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const std::vector<std::shared_ptr<PerfMapFollower>> followers = followers_;
    lock.unlock();
    for (const auto& follower : followers) {
      if (follower->due() <= Now()) follower->Poll();
    }
    lock.lock();
    std::erase_if(followers_, [](const auto& follower) { return follower->done(); });
    sleeps_until_ = NextDueLocked();
    if (!stopping_) changed_.wait_until(lock, sleeps_until_);
  }
}

}  // namespace profd
