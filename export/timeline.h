#pragma once

#include <string>

#include "proto/profile.pb.h"

namespace profd {

// One event for each sample, with its node of the inclusive function trie, in the layout of the
// Dart VM's _CpuProfileTimeline.
std::string ExportTimeline(const v1::Profile& profile);

}  // namespace profd
