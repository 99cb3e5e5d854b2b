#pragma once

#include <vector>

#include "base/status.h"

namespace profd {

absl::StatusOr<std::vector<int>> OnlineCpus();

// The other hyperthreads of the CPU's core. Empty if it has none, or the kernel does not say.
std::vector<int> SiblingsOf(int cpu);

}  // namespace profd
