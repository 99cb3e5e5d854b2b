#pragma once

#include <string>
#include <variant>
#include <vector>

#include "daemon/options.h"

namespace profd {

// The options or, once help or an error has been printed, the exit status.
std::variant<Options, int> ParseOptions(int argc, char** argv);

// The same command line, with the config file as it is now.
absl::StatusOr<Options> ReloadOptions(const Options& current);

// The settings that differ between the two, and that only a restart changes.
std::vector<std::string> ChangesThatNeedRestart(const Options& running, const Options& reloaded);

}  // namespace profd
