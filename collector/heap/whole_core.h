#pragma once

#include <absl/functional/function_ref.h>
#include <sched.h>

#include <optional>
#include <thread>
#include <vector>

#include "collector/proc/cpus.h"

namespace profd {

// Keeps other programs off the calling thread's core for the next few microseconds, by spinning on
// its other hyperthreads. Does without one that profd may not use, or does not get within 100 ms.
class WholeCore {
 public:
  explicit WholeCore(absl::FunctionRef<std::vector<int>(int cpu)> siblings_of = SiblingsOf);
  WholeCore(const WholeCore&) = delete;
  WholeCore& operator=(const WholeCore&) = delete;
  ~WholeCore();

 private:
  // Set while the calling thread is pinned.
  std::optional<cpu_set_t> affinity_;
  std::vector<std::jthread> holders_;
};

}  // namespace profd
