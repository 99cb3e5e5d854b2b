#pragma once

#include <span>

#include "profile/paths.h"
#include "proto/profile.pb.h"

namespace profd {

// Fills the tables: the ticks of regions and functions, by address and by line, their callers and
// callees (heaviest first), and each function's regions.
void CountTicks(std::span<const SampleGroup> groups, Paths& paths, v1::Profile& profile);

}  // namespace profd
