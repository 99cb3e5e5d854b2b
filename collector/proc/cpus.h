#pragma once

#include <vector>

#include "base/status.h"

namespace profd {

absl::StatusOr<std::vector<int>> OnlineCpus();

}  // namespace profd
