#pragma once

#include <absl/types/span.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"

// Values as people type them, in a flag, a config file or a URL. An error is INVALID_ARGUMENT, and
// leaves it to the caller to say where the value stood.
namespace profd {

// The position of `value` among `choices`, in either letter case. An error reads on from a name:
// "takes a or b, not 'c'".
absl::StatusOr<int> Choose(const std::string& value, absl::Span<const char* const> choices);

// Adds one or more process ids, with commas or white space between them, as pgrep and pidof print
// them. `pids` is kept ascending, which puts most parents before their children, and distinct.
absl::Status AddPids(const std::string& text, std::vector<pid_t>& pids);

// Makes one value of the numbers that follow --pid, which is how the shell passes on
// `--pid $(pidof nginx)`.
std::vector<std::string> JoinPidArguments(const std::vector<std::string>& arguments);

// Expands a leading "~/", which no shell does in a config file or after "--flag=".
absl::StatusOr<std::string> ParsePath(const std::string& text);

}  // namespace profd
