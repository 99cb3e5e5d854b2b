#include "collector/heap/hold/wait_kind.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

// A transfer that is done in part can be finished by a stub, but a signal or a cancellation finds
// the thread in the wrong place meanwhile. So that is only for one that is making progress.
WaitKind KindOfRead(const WaitPoint& wait, const Descriptor& file) {
  const uint64_t flags = wait.system_call == SYS_recvmsg    ? wait.arguments[2]
                         : wait.system_call == SYS_recvfrom ? wait.arguments[3]
                                                            : 0;
  return !file.has_limit && (flags & MSG_WAITALL) == 0 ? WaitKind::kResumes : WaitKind::kStartsOver;
}

}  // namespace

WaitKind KindOfWait(const WaitPoint& wait, absl::FunctionRef<Descriptor(int)> file) {
  const std::array<uint64_t, 6>& arguments = wait.arguments;
  const auto resumes = [](bool has_relative_timeout) {
    return has_relative_timeout ? WaitKind::kResumesThroughRestartCall : WaitKind::kResumes;
  };
  const auto fails = [](bool has_timeout) {
    return has_timeout ? WaitKind::kStartsOver : WaitKind::kRepairable;
  };
  switch (wait.system_call) {
    case SYS_futex:
      return resumes((arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && arguments[3] != 0);
    case SYS_nanosleep:
      return resumes(true);
    case SYS_clock_nanosleep:
      return resumes((arguments[1] & TIMER_ABSTIME) == 0);
    case SYS_poll:
      return resumes(static_cast<int>(arguments[2]) >= 0);
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_futex_waitv:
      return WaitKind::kResumes;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return fails(static_cast<int>(arguments[3]) >= 0);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
      return fails(arguments[3] != 0);
    case SYS_rt_sigtimedwait:
      return fails(arguments[2] != 0);
    case SYS_semop:
      return fails(false);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_accept:
    case SYS_accept4:
      return KindOfRead(wait, file(static_cast<int>(arguments[0])));
    default:
      return WaitKind::kStartsOver;
  }
}

// setsockopt is listed because it makes other calls like these.
bool MindsIgnoredSignals(const WaitPoint& call) {
  constexpr int64_t kCalls[] = {SYS_epoll_wait, SYS_epoll_pwait,     SYS_epoll_pwait2,
                                SYS_semop,      SYS_rt_sigtimedwait, SYS_semtimedop,
                                SYS_setsockopt, SYS_io_getevents,    SYS_io_uring_enter};
  return std::ranges::count(kCalls, call.system_call) > 0 || CanBeCutShort(call);
}

}  // namespace profd
