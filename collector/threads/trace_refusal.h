#pragma once

#include "base/status.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Fails, with the reason and the fix, unless profd may read the process's threads from outside.
// The kernel asks the right to trace for that, though nothing is stopped.
absl::Status CheckMayReadThreads(const ProcDir& process);

// The same, and also if another tracer or a seccomp filter keeps ptrace away.
absl::Status CheckMayTrace(const ProcDir& process);

// What decides whether one process may trace another.
struct TraceRights {
  pid_t pid = 0;
  uid_t owner = 0;
  uid_t user = 0;
  bool dumpable = true;
  // kernel.yama.ptrace_scope, or 0 without Yama.
  int yama_scope = 0;
};

// For a process that the kernel has refused.
absl::Status ExplainTraceRefusal(const TraceRights& rights);

}  // namespace profd
