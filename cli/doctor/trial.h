#pragma once

#include <sys/types.h>

#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

// Has a profd of its own sample the process for a moment, and returns what that has found.
absl::StatusOr<v1::Target> TryToSample(pid_t pid);

}  // namespace profd
