#pragma once

#include <vector>

#include "collector/heap/hooks/hook_plan.h"
#include "collector/heap/program/slack.h"

namespace profd {

// The edits that take out the hooks which a profd of any version left when it was killed. A hook is
// known by where its jump leads: into memory of profd's, or into slack.
std::vector<Edit> FindLeftoverHooks(const LoadedProgram& program,
                                    const std::vector<SlackPiece>& slack,
                                    const TargetMemory& memory);

}  // namespace profd
