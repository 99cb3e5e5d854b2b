#pragma once

#include <string>

#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// speedscope's own format, with the stacks of the folded one in time order. It has a profile for
// each thread, busiest first, after one of all threads if there are several.
std::string ExportSpeedscope(const v1::Profile& profile, const ExportOptions& options);

}  // namespace profd
