#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace profd {

// Ends writes that a client leaves waiting, since each holds a thread and a profile. Thread-safe.
class WriteWatchdog {
 public:
  explicit WriteWatchdog(Duration timeout) : timeout_(timeout) {}

  // Returns what `write` does. If that takes too long, another thread calls `cancel`.
  bool Guard(absl::FunctionRef<bool()> write, absl::FunctionRef<void()> cancel);

 private:
  struct Write {
    MonoTime deadline;
    absl::FunctionRef<void()> cancel;
  };

  void Run(const std::stop_token& stop);

  const Duration timeout_;
  std::mutex mutex_;
  std::condition_variable_any started_;
  std::list<Write> writes_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

}  // namespace profd
