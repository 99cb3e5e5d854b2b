#pragma once

#include <mutex>

namespace profd {

// A mutex that its holder cannot take again ahead of a thread that waits for it. So long work can
// let others in between its steps.
class FairMutex {
 public:
  void lock() {
    const std::lock_guard next_in_line(turnstile_);
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex turnstile_;
  std::mutex mutex_;
};

}  // namespace profd
