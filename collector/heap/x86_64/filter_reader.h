#pragma once

#include <sys/types.h>

#include <vector>

#include "base/status.h"
#include "collector/heap/seccomp_filter.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Whether a ptrace stop would go unnoticed by the thread as it is now. It would not in a wait that
// the kernel can only start over, with its whole timeout, or in a transfer that it would cut short.
bool CanStopUnnoticed(const ProcDir& process, pid_t tid);

// Stops the thread for a few microseconds. A system call that this interrupts starts again.
absl::StatusOr<std::vector<SeccompFilter>> ReadSeccompFilters(pid_t tid);

}  // namespace profd
