#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace profd {

// Runs a task on a thread of its own, with a pause before each run, until it is destroyed.
class RepeatingTask {
 public:
  RepeatingTask(const char* name, Duration pause, std::function<void()> task)
      : thread_([name, pause, task = std::move(task)](const std::stop_token& stop) {
          pthread_setname_np(pthread_self(), name);
          std::mutex mutex;
          std::condition_variable_any never_notified;
          std::unique_lock lock(mutex);
          while (
              !never_notified.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
            task();
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace profd
