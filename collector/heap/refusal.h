#pragma once

#include <string>

#include "base/status.h"

namespace profd {

inline constexpr char kLaunchInstead[] =
    "Start the program with `profd --native-alloc -- COMMAND` instead";

inline absl::Status Refusal(const std::string& reason,
                            const std::string& alternative = kLaunchInstead) {
  return absl::FailedPreconditionError("cannot track the heap: " + reason + ". " + alternative);
}

inline absl::Status Untraceable() {
  return absl::PermissionDeniedError(
      "cannot track the heap: a policy keeps profd from using ptrace on the process. Run profd as "
      "root, and in a container with CAP_SYS_PTRACE");
}

// Not now, but the same plan will do once the process has moved on. `reason` follows "because".
inline absl::Status Postponed(const std::string& reason) { return absl::AbortedError(reason); }

// Worth another try, from the start.
inline absl::Status StillLoading() {
  return absl::UnavailableError(
      "cannot track the heap: the process is still loading its program. Try again once it runs");
}

}  // namespace profd
