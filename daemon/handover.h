#pragma once

#include "daemon/options.h"

namespace profd {

// Gives the pids to the daemon that answers on the socket, and returns the exit status. It hands
// over nothing if a flag asks for more than that daemon already does.
absl::StatusOr<int> HandOver(const Options& options);

}  // namespace profd
