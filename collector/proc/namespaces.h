#pragma once

#include "base/clock.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// `theirs` is relative to the process's directory. These three are false if the process has gone,
// or if profd may not look.
bool IsSameFile(const ProcDir& process, const std::string& theirs, const std::string& ours);
bool IsInOurPidNamespace(const ProcDir& process);
bool IsInOurUserNamespace(const ProcDir& process);

// How far a time namespace puts the process's monotonic clock ahead of the host's.
Duration MonotonicOffsetOf(const ProcDir& process);

}  // namespace profd
