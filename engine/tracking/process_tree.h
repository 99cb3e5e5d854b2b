#pragma once

#include "engine/caller.h"
#include "engine/tracking/target_table.h"

namespace profd {

// Attaches the running descendants of a root that has just been attached, and returns how many.
// Parents come first, so that a fork is either in the list of children or announced by an event.
// Those that are sampled already stay in their own families. The root's advice says if any were
// left out, as those are that `caller` does not reach.
uint32_t AttachDescendants(pid_t root, TargetTable& targets, Sampler& sampler,
                           const Caller& caller);

}  // namespace profd
