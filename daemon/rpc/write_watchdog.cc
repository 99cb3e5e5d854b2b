#include "daemon/rpc/write_watchdog.h"

#include <pthread.h>

#include <algorithm>

namespace profd {

bool WriteWatchdog::Guard(absl::FunctionRef<bool()> write, absl::FunctionRef<void()> cancel) {
  std::unique_lock lock(mutex_);
  const auto entry = writes_.insert(writes_.end(), {Now() + timeout_, cancel});
  lock.unlock();
  started_.notify_one();
  const bool written = write();
  lock.lock();
  writes_.erase(entry);
  return written;
}

void WriteWatchdog::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "profd-watchdog");
  std::unique_lock lock(mutex_);
  while (started_.wait(lock, stop, [&] { return !writes_.empty(); }) && !stop.stop_requested()) {
    // A write that starts later also has a later deadline.
    MonoTime next = Now() + timeout_;
    for (const Write& write : writes_) {
      if (write.deadline <= Now()) {
        write.cancel();
      } else {
        next = std::min(next, write.deadline);
      }
    }
    started_.wait_until(lock, stop, next, [] { return false; });
  }
}

}  // namespace profd
