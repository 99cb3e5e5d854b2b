#pragma once

#include "base/status.h"
#include "collector/process.h"

namespace profd {

// These turn the kernel's refusals into errors that name the cause and the fix.

// perf_event_open failed with `error` on profd's own process, so no target is to blame.
absl::Status PerfRefusal(int error);

// perf_event_open, or a read in /proc, failed with `error` on a target.
absl::Status TargetRefusal(const Process& target, int error);

// Not even the smallest rings could be mapped.
absl::Status LockedMemoryRefusal(size_t needed_bytes);

}  // namespace profd
