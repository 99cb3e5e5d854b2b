#pragma once

#include <string>

#include "daemon/profiler.h"

namespace profd {

// Writes all that is stored to `path`, in the format of its extension. With no path it prints the
// text view to stderr, because stdout belongs to the command.
absl::Status WriteFinalProfile(Profiler& profiler, v1::Kind kind, const std::string& path);

}  // namespace profd
