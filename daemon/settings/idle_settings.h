#pragma once

#include <string>
#include <vector>

#include "daemon/options.h"

namespace profd {

// Fails, naming the flag, if the other settings leave it nothing to do. For such a key of the
// config file, which may be shared between uses, it returns a warning.
absl::StatusOr<std::vector<std::string>> CheckForIdleSettings(const Options& options);

}  // namespace profd
