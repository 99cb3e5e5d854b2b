#pragma once

#include "daemon/options.h"

namespace profd {

// Runs the daemon until it is told to stop or its command ends, and returns the exit status.
absl::StatusOr<int> Run(const Options& options);

}  // namespace profd
