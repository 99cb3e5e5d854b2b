#include "collector/heap/hold/tracee.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include "base/io/io_deadline.h"

namespace profd {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// With PTRACE_O_TRACESYSGOOD. It is no signal, so nothing is delivered if the tracer dies.
constexpr int kCallStop = SIGTRAP | 0x80;

bool IsZombie(pid_t tid) {
  siginfo_t info{};
  return waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
         info.si_pid == tid && info.si_code != CLD_TRAPPED;
}

}  // namespace

std::optional<Tracee> Tracee::Seize(pid_t tid) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, intptr_t{PTRACE_O_TRACESYSGOOD}) != 0) return std::nullopt;
  return Tracee(tid);
}

void Tracee::Interrupt() const { ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr); }

std::optional<PtraceStop> Tracee::Stop() const {
  siginfo_t info{};
  if (ptrace(PTRACE_GETSIGINFO, tid_, nullptr, &info) != 0) return std::nullopt;
  if (info.si_code == kCallStop && info.si_signo == SIGTRAP) {
    __ptrace_syscall_info call{};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid_, sizeof(call), &call);
    return PtraceStop{call.op == PTRACE_SYSCALL_INFO_ENTRY ? PtraceStop::kCallEntry
                                                           : PtraceStop::kCallExit};
  }
  if (info.si_code != (PTRACE_EVENT_STOP << 8 | info.si_signo)) {
    return PtraceStop{PtraceStop::kSignal, info.si_signo};
  }
  return PtraceStop{info.si_signo == SIGTRAP ? PtraceStop::kInterrupted : PtraceStop::kJobControl};
}

// Most stops come within microseconds, which is sooner than a sleep would end.
std::optional<PtraceStop> Tracee::AwaitStop(MonoTime deadline) const {
  const MonoTime start = Now();
  while (true) {
    if (const std::optional<PtraceStop> stop = Stop()) return stop;
    const MonoTime now = Now();
    if (now > deadline || HasDied()) return std::nullopt;
    if (now - start > microseconds(100)) {
      std::this_thread::sleep_for(std::min<Duration>((now - start) / 8, milliseconds(10)));
    }
  }
}

bool Tracee::HasDied() const {
  siginfo_t info{};
  return waitid(P_PID, tid_, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || IsZombie(tid_);
}

bool Tracee::SuspendSeccomp() const {
  constexpr intptr_t kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_SUSPEND_SECCOMP;
  return ptrace(PTRACE_SETOPTIONS, tid_, nullptr, kOptions) == 0;
}

void Tracee::RunToCall(int signal) const {
  ptrace(PTRACE_SYSCALL, tid_, nullptr, intptr_t{signal});
}
void Tracee::Run(int signal) const { ptrace(PTRACE_CONT, tid_, nullptr, intptr_t{signal}); }
void Tracee::Detach(int signal) const { ptrace(PTRACE_DETACH, tid_, nullptr, intptr_t{signal}); }

void RunAsTracer(const ProcDir& process, absl::FunctionRef<void()> trace) {
  const std::future<void> tracer = std::async(std::launch::async, [&] {
    const DirectCalls direct;
    trace();
  });
  // An exec waits until the threads that it has killed are reaped, and meanwhile holds a lock that
  // the tracer's next seize waits for.
  while (tracer.wait_for(milliseconds(20)) != std::future_status::ready) {
    for (const pid_t tid : process.Threads()) {
      if (tid != process.pid() && IsZombie(tid)) waitpid(tid, nullptr, WNOHANG | __WALL);
    }
  }
}

}  // namespace profd
