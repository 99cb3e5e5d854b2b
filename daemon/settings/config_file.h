#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/options.h"

namespace profd {

// The settings in a config file, each with a value that it accepts. An error starts with
// "PATH:LINE: KEY: ".
absl::StatusOr<std::vector<Assignment>> ParseConfig(std::string_view text, const std::string& path);

}  // namespace profd
