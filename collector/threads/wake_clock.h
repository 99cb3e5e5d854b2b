#pragma once

#include <optional>

#include "base/clock.h"
#include "collector/threads/thread_files.h"

namespace profd {

// Dates an event that has no time of its own by the sleep that it ended. On a busy host, that can
// be long before the sleeper runs again. For the thread that creates it.
class WakeClock {
 public:
  WakeClock();

  // To be called just before the one call that may block.
  void BeforeSleep();
  // The thread was still asleep at this time. Empty if it did not sleep, if it was also stopped or
  // frozen, or if the kernel does not count the time of threads.
  std::optional<MonoTime> AsleepUntil();

 private:
  struct Counts {
    // On a CPU, or waiting for one.
    Duration awake{};
    int64_t sleeps = 0;
  };

  std::optional<Counts> Count();

  std::optional<ThreadFiles> self_;
  std::optional<Counts> before_;
};

}  // namespace profd
