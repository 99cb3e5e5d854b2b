#pragma once

#include <string>

#include "proto/profile.pb.h"

namespace profd {

// A snapshot for the CPU profiler of Dart DevTools, which groups by tag itself. DevTools knows only
// samples of equal time, so in an allocation profile a microsecond stands for a byte.
std::string ExportDevTools(const v1::Profile& profile);

}  // namespace profd
