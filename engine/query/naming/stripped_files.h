#pragma once

#include <string>

#include "proto/profile.pb.h"

namespace profd {

// A sentence on the files whose functions without a name hold a noticeable part of the profile's
// samples, or "" if there are none. It reads only the samples and what they refer to.
std::string AdviceOnStrippedFiles(const v1::Profile& profile, bool uses_debuginfod);

}  // namespace profd
