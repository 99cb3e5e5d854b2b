#pragma once

#include <absl/functional/function_ref.h>

#include "collector/heap/hold/descriptor.h"
#include "collector/threads/thread_files.h"

namespace profd {

// What a ptrace stop does to a wait.
enum class WaitKind : uint8_t {
  // The kernel resumes it by itself.
  kResumes,
  // The same, but only restart_syscall knows how much of its timeout is left.
  kResumesThroughRestartCall,
  // It fails with EINTR, and profd can put that right.
  kRepairable,
  // It can only start over with its whole timeout, or ends with part of its work done.
  kStartsOver,
};

WaitKind KindOfWait(const WaitPoint& wait, absl::FunctionRef<Descriptor(int)> file);

// A signal that a thread ignores wakes it while it is traced. Whether this call would not survive
// that.
bool MindsIgnoredSignals(const WaitPoint& call);

}  // namespace profd
