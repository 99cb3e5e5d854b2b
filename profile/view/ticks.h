#pragma once

#include "profile/view/shown_stacks.h"
#include "proto/profile.pb.h"

namespace profd {

// Fills the tables: the ticks of regions and functions, by address and by line, their callers and
// callees (heaviest first), and each function's regions.
void CountTicks(const ShownStacks& stacks, v1::Profile& profile);

}  // namespace profd
