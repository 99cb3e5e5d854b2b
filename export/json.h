#pragma once

#include <string>

#include "proto/profile.pb.h"

namespace profd {

// The tables and all four tries, in the layout of the Dart VM's _CpuProfile.
std::string ExportJson(const v1::Profile& profile);

}  // namespace profd
