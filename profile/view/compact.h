#pragma once

#include "proto/profile.pb.h"

namespace profd {

// Drops what BuildView computes from the stacks and samples.
void DropTicksAndTries(v1::Profile& profile);

// Drops all that no sample leads to, tags and ticks included, and puts live regions before dead
// ones, each by process and address. Other lists keep their order. A profile without samples keeps
// the processes that its filter admits, so that it can say what was watched.
void Compact(v1::Profile& profile);

}  // namespace profd
