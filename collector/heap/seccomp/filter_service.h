#pragma once

#include <sys/types.h>

#include "collector/heap/seccomp/seccomp_check.h"

// The kernel shows seccomp filters only to a process that has CAP_SYS_ADMIN and no filter of its
// own. So a daemon that is confined asks a second process, which lives for one request and parses
// nothing of the target's. $PROFD_FILTER_SERVICE names its socket.
namespace profd {

bool HasFilterService();
// For one thread, which must not be traced meanwhile.
FilterReading AskFilterService(pid_t tid);

// The other side. It answers only its own user.
absl::Status AnswerFilterRequest(int connection);

}  // namespace profd
