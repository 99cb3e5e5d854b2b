#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <optional>

#include "arch/registers.h"
#include "collector/threads/thread_files.h"

namespace profd {

// The registers of a thread that is in a ptrace stop.
class StoppedThread {
 public:
  // Empty if it has been killed since it stopped.
  static std::optional<StoppedThread> Read(pid_t tid);

  bool is_64_bit() const;
  Registers registers() const;
  // Empty unless it stopped on its way out of a system call.
  std::optional<WaitPoint> call() const;
  // Whether the stop broke into a call that was waiting, or was about to.
  bool was_waiting() const;

  // The call that the kernel has it make first, unless a signal's handler runs.
  std::optional<int64_t> CallToRestart() const;

  // Has a call that failed because of the stop start again, as the kernel does for most by itself.
  // A `confined` thread is also spared restart_syscall, which its seccomp filter may forbid.
  void RestartCall(bool confined) const;

 private:
  pid_t tid_ = 0;
  user_regs_struct registers_{};
};

// Whether a stop could make this call return after part of its work. It cannot be started again.
bool CanBeCutShort(const WaitPoint& call);

}  // namespace profd
