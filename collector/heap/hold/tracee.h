#pragma once

#include <absl/functional/function_ref.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include <optional>

#include "base/clock.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Why a traced thread is stopped.
struct PtraceStop {
  enum Kind : uint8_t { kInterrupted, kJobControl, kSignal, kCallEntry, kCallExit };

  Kind kind = kInterrupted;
  // The signal that it is about to get, or 0.
  int signal = 0;
};

// A thread that this thread traces. No signal is ever sent to it and no breakpoint is set, so if
// profd dies it only runs on. Stops are read without wait(), which could take a child's exit status
// from whoever launched it.
class Tracee {
 public:
  // This alone does not disturb it. If the result is empty, errno says why.
  static std::optional<Tracee> Seize(pid_t tid);

  pid_t tid() const { return tid_; }

  void Interrupt() const;
  // Empty while it runs, and once it has died.
  std::optional<PtraceStop> Stop() const;
  std::optional<PtraceStop> AwaitStop(MonoTime deadline) const;
  bool HasDied() const;

  // These are for a thread that is stopped.
  // Until it is let go, no seccomp filter applies to it. That takes CAP_SYS_ADMIN.
  bool SuspendSeccomp() const;
  void RunToCall(int signal = 0) const;
  void Run(int signal = 0) const;
  void Detach(int signal = 0) const;

 private:
  explicit Tracee(pid_t tid) : tid_(tid) {}

  pid_t tid_;
};

// Runs `trace` on a thread of its own, whose end lets go of every thread that it still traces. That
// is the only way to do so without stopping them.
void RunAsTracer(const ProcDir& process, absl::FunctionRef<void()> trace);

}  // namespace profd
