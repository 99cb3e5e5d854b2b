#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <thread>

namespace profd {

// For an object that one thread owns: the first to call Check. A call from any other aborts, in
// every build, since it would otherwise corrupt profiles without a sign.
class ThreadChecker {
 public:
  void Check(std::source_location caller = std::source_location::current()) const {
    const std::thread::id self = std::this_thread::get_id();
    std::thread::id none;
    if (owner_.load(std::memory_order_relaxed) == self) return;
    if (owner_.compare_exchange_strong(none, self)) return;
    std::fprintf(stderr, "profd: bug: %s was called from a thread that does not own the object\n",
                 caller.function_name());
    std::abort();
  }

 private:
  mutable std::atomic<std::thread::id> owner_;
};

}  // namespace profd
