#pragma once

#include <span>

#include "engine/tracking/code/code_follower.h"

namespace profd {

// Brings the followers' timelines up to the present, for a fetch. However many have a backlog,
// this takes a few seconds at most, and a backlog that lasts is not waited for again. Null
// followers are passed over.
void CatchUpWithCode(std::span<CodeFollower* const> followers);

}  // namespace profd
