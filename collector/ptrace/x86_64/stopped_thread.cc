#include "collector/ptrace/stopped_thread.h"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <climits>

namespace profd {
namespace {

// The kernel's own codes for a call that it will restart.
constexpr int64_t kRestartIfAsked = -512;
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartThroughSystemCall = -516;

constexpr uint64_t k64BitCodeSegment = 0x33;
constexpr int64_t k32BitClose = 6;

}  // namespace

std::optional<StoppedThread> StoppedThread::Read(pid_t tid) {
  StoppedThread thread;
  thread.tid_ = tid;
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &thread.registers_) != 0) return std::nullopt;
  return thread;
}

bool StoppedThread::is_64_bit() const { return registers_.cs == k64BitCodeSegment; }

Registers StoppedThread::registers() const {
  const user_regs_struct& it = registers_;
  return {it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp, it.r8,
          it.r9,  it.r10, it.r11, it.r12, it.r13, it.r14, it.r15, it.rip};
}

std::optional<WaitPoint> StoppedThread::call() const {
  const user_regs_struct& it = registers_;
  const auto number = static_cast<int64_t>(it.orig_rax);
  if (number < 0) return std::nullopt;
  return WaitPoint{number, {it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9}, it.rsp, it.rip};
}

bool StoppedThread::was_waiting() const {
  const auto result = static_cast<int64_t>(registers_.rax);
  return call() &&
         (result == -EINTR || (result <= kRestartIfAsked && result >= kRestartThroughSystemCall));
}

std::optional<int64_t> StoppedThread::CallToRestart() const {
  const auto result = static_cast<int64_t>(registers_.rax);
  if (!was_waiting() || result == -EINTR) return std::nullopt;
  return result == kRestartThroughSystemCall ? SYS_restart_syscall : call()->system_call;
}

void StoppedThread::RestartCall(bool confined) const {
  // An interrupted close has closed its descriptor all the same.
  if (!call() || call()->system_call == (is_64_bit() ? SYS_close : k32BitClose)) return;
  const auto result = static_cast<int64_t>(registers_.rax);
  if (result != -EINTR && !(confined && result == kRestartThroughSystemCall)) return;
  // With this code the call still fails if a signal's handler runs first, as it should.
  ptrace(PTRACE_POKEUSER, tid_, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
}

bool CanBeCutShort(const WaitPoint& call) {
  switch (call.system_call) {
    case SYS_write:
    case SYS_sendto:
      return call.arguments[2] > PIPE_BUF;
    case SYS_recvfrom:
      return (call.arguments[3] & MSG_WAITALL) != 0;
    case SYS_recvmsg:
      return (call.arguments[2] & MSG_WAITALL) != 0;
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_recvmmsg:
    case SYS_sendfile:
      return true;
    default:
      return false;
  }
}

}  // namespace profd
