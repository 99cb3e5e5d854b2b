#pragma once

#include <sys/types.h>

#include <ctime>
#include <optional>

#include "base/clock.h"

namespace profd {

// The scheduler's count of the CPU time of all the process's threads, past and present. That of a
// running thread may be a scheduler's tick behind. It needs no privilege, and cannot be stalled.
// Empty once the process has been reaped.
inline std::optional<Duration> ProcessCpuTime(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return ToDuration(time);
}

}  // namespace profd
