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

// The one kind of failure that is worth another try.
inline absl::Status StillLoading() {
  return absl::UnavailableError(
      "cannot track the heap: the process is still loading its program. Try again once it runs");
}

}  // namespace profd
