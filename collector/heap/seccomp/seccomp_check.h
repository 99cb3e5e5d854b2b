#pragma once

#include <sys/types.h>

#include <vector>

#include "base/status.h"
#include "collector/heap/hold/stub_space.h"
#include "collector/heap/hold/thread_survey.h"
#include "collector/heap/seccomp/seccomp_filter.h"

namespace profd {

// The seccomp filters of one thread.
struct FilterReading {
  std::vector<SeccompFilter> filters;
  // Why they could not be read.
  absl::Status status;

  // By the filters that were read, from the code at `caller`.
  bool Allow(const SystemCall& call, VirtualAddress caller) const;
  bool AllowRestart() const;

  // Refuses unless they allow each of `calls`. Unread ones are refused unless `trust_unread`.
  absl::Status Verify(const std::vector<SystemCall>& calls, VirtualAddress caller,
                      bool trust_unread) const;
};

// For a thread that the caller has stopped.
FilterReading ReadFilters(pid_t tid);

// Holds the thread for the moment that this takes. For use inside RunAsTracer. Postponed if it
// would notice.
FilterReading StopAndReadFilters(ThreadSurvey& survey, pid_t tid, StubSpace* stubs);

}  // namespace profd
