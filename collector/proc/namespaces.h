#pragma once

#include "base/clock.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Both are false if the process has gone, or if profd may not look.
bool IsInOurPidNamespace(const ProcDir& process);
bool IsInOurUserNamespace(const ProcDir& process);
// Whether the user that profd knows as root is root to the process too.
bool SharesOurRootUser(const ProcDir& process);

// How far a time namespace puts the monotonic clock ahead of the host's: the process's, and
// profd's.
Duration MonotonicOffsetOf(const ProcDir& process);
Duration OwnMonotonicOffset();

}  // namespace profd
