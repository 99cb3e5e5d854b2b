#include "collector/heap/x86_64/filter_reader.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "collector/heap/ptrace_stop.h"

namespace profd {
namespace {

// The kernel's own codes for a call that it will restart.
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartThroughSystemCall = -516;

bool ReceivesWithoutTimeout(const ProcDir& process, int descriptor) {
  const ScopedFd pidfd(syscall(SYS_pidfd_open, process.pid(), 0));
  const std::string link = process.LivePath("fd/" + std::to_string(descriptor));
  std::array<char, 8> kind{};
  if (readlinkat(process.fd(), link.c_str(), kind.data(), kind.size() - 1) < 0) return false;
  if (std::string_view(kind.data()) != "socket:") return true;
  const ScopedFd socket(syscall(SYS_pidfd_getfd, pidfd.get(), descriptor, 0));
  timeval timeout{};
  socklen_t size = sizeof(timeout);
  return getsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, &size) == 0 &&
         timeout.tv_sec == 0 && timeout.tv_usec == 0;
}

absl::StatusOr<std::vector<SeccompFilter>> ReadWhileStopped(pid_t tid) {
  std::vector<SeccompFilter> filters;
  while (true) {
    SeccompFilter filter(BPF_MAXINSNS);
    const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters.size(), filter.data());
    if (size < 0 && errno == ENOENT) return filters;
    if (size < 0) return ErrnoError("the kernel does not show it");
    filter.resize(size);
    filters.push_back(std::move(filter));
  }
}

// Some calls fail with EINTR after any stop. Others resume through restart_syscall, which the
// thread's filter may forbid.
void RestartInterruptedCall(pid_t tid, const std::vector<SeccompFilter>& filters) {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &registers) != 0) return;
  const auto number = static_cast<int64_t>(registers.orig_rax);
  const auto result = static_cast<int64_t>(registers.rax);
  // An interrupted close has closed its descriptor all the same.
  if (number < 0 || number == SYS_close) return;
  const auto allows_restart = [&](const SeccompFilter& filter) {
    return SeccompAllows(filter, {SYS_restart_syscall}, registers.rip);
  };
  if (result == -EINTR ||
      (result == kRestartThroughSystemCall && !std::ranges::all_of(filters, allows_restart))) {
    registers.rax = kRestartUnlessHandled;
    ptrace(PTRACE_SETREGS, tid, nullptr, &registers);
  }
}

absl::StatusOr<std::vector<SeccompFilter>> SeizeAndRead(pid_t tid) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
    return errno == EPERM ? absl::PermissionDeniedError("a debugger or a policy keeps ptrace away")
                          : ErrnoError("its thread cannot be stopped");
  }
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  const MonoTime deadline = Now() + std::chrono::seconds(1);
  std::optional<PtraceStop> stop;
  while (!(stop = PtraceStop::Of(tid))) {
    if (Now() > deadline) return absl::DeadlineExceededError("its thread did not stop");
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  absl::StatusOr<std::vector<SeccompFilter>> filters = ReadWhileStopped(tid);
  const bool stopped_by_job_control = stop->event != 0 && stop->signal != SIGTRAP;
  if (!stopped_by_job_control)
    RestartInterruptedCall(tid, filters.value_or(std::vector<SeccompFilter>()));
  stop->Detach(tid);
  return filters;
}

}  // namespace

bool CanStopUnnoticed(const ProcDir& process, pid_t tid) {
  const std::string text =
      ReadFileAt(process.fd(), "task/" + std::to_string(tid) + "/syscall").value_or("");
  if (text.starts_with("running") || text.starts_with("-1")) return true;
  char* rest = nullptr;
  const int64_t number = std::strtoll(text.c_str(), &rest, 10);
  if (rest == text.c_str()) return false;
  std::array<uint64_t, 4> arguments{};
  for (uint64_t& argument : arguments) argument = std::strtoull(rest, &rest, 16);
  switch (number) {
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
      return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return static_cast<int>(arguments[3]) < 0;
    case SYS_epoll_pwait2:
      return arguments[3] == 0;
    case SYS_rt_sigtimedwait:
      return arguments[2] == 0;
    case SYS_recvfrom:
    case SYS_recvmsg:
      if ((arguments[number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL) != 0) return false;
      [[fallthrough]];
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
      return ReceivesWithoutTimeout(process, arguments[0]);
    default:
      return false;
  }
}

absl::StatusOr<std::vector<SeccompFilter>> ReadSeccompFilters(pid_t tid) {
  // The end of its tracer releases a thread that never stopped, or that died meanwhile.
  absl::StatusOr<std::vector<SeccompFilter>> filters;
  std::thread([&] { filters = SeizeAndRead(tid); }).join();
  return filters;
}

}  // namespace profd
