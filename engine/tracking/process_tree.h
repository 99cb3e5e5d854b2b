#pragma once

#include <absl/functional/function_ref.h>

#include "engine/tracking/target_table.h"

namespace profd {

// Attaches the running descendants of a root that has just been attached, and returns how many.
// Parents come first, so that a fork is either in the list of children or announced by an event.
// Those that are sampled already stay in their own families. The root's advice says if any were
// left out, as those are for which `may_take` fails.
uint32_t AttachDescendants(pid_t root, TargetTable& targets, Sampler& sampler,
                           absl::FunctionRef<absl::Status(const Process&)> may_take);

}  // namespace profd
