#pragma once

#include <pthread.h>

#include <vector>

#include "base/status.h"

namespace profd {

absl::StatusOr<std::vector<int>> OnlineCpus();

// The other hyperthreads of the CPU's core. Empty if it has none, or the kernel does not say.
std::vector<int> SiblingsOf(int cpu);

// Those that the calling thread may run on. Empty if the kernel does not say.
std::vector<int> AllowedCpus();

// False if the thread may not run there.
bool PinThread(pthread_t thread, int cpu);

}  // namespace profd
