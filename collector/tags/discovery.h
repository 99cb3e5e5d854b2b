#pragma once

#include "base/status.h"
#include "collector/proc/maps.h"
#include "collector/proc/proc_dir.h"
#include "collector/tags/segment.h"

namespace profd {

// True for a mapping of the SDK's memory. A process maps it executable for an instant once it is
// ready, so that a perf record says when to call FindSdkSegment. No code runs there.
bool IsSdkMapping(const MapsEntry& mapping);

// NOT_FOUND: the process does not use the SDK, or not yet. That answer costs one read of its maps.
absl::StatusOr<SdkSegment> FindSdkSegment(const ProcDir& process);

}  // namespace profd
