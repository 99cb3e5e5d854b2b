#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/flags/invocation.h"

namespace profd {

// `arguments` leaves out the program's name. Every error is wrong usage.
absl::StatusOr<Invocation> ParseCommandLine(const std::vector<std::string>& arguments);

}  // namespace profd
