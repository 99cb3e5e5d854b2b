#include "collector/heap/hold/launch_tracer.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/proc_text.h"
#include "collector/ptrace/x86_64/stopped_thread.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// Each traced call is some microseconds slower.
constexpr int kMaxCalls = 3000;
// For a program that has no child to wait for.
constexpr Duration kLongestTrace = std::chrono::seconds(1);

std::string ReadPath(pid_t tid, VirtualAddress address) {
  std::string path;
  for (VirtualAddress at = address & ~uint64_t{7}; path.size() < PATH_MAX; at += sizeof(long)) {
    const long word = ptrace(PTRACE_PEEKDATA, tid, at, nullptr);
    path.append(reinterpret_cast<const char*>(&word), sizeof(word));
    if (path.find('\0', address % 8) != std::string::npos) break;
  }
  return path.c_str() + address % 8;
}

// Under a tracer without CAP_SYS_PTRACE, a program starts without the privilege of its file.
bool WouldLosePrivilege(const ProcDir& process, const WaitPoint& call) {
  const std::string own = ReadFile("/proc/self/status").value_or("");
  if ((StatusNumber(own, "CapEff", 16) >> CAP_SYS_PTRACE & 1) != 0) return false;
  if (call.system_call == SYS_execveat) return true;
  const std::string name = ReadPath(process.pid(), call.arguments[0]);
  const std::string path =
      PathOfDescriptor(process.fd()) + (name.starts_with('/') ? "/root" : "/cwd/") + name;
  struct stat info{};
  return stat(path.c_str(), &info) == 0 &&
         ((info.st_mode & (S_ISUID | S_ISGID)) != 0 ||
          getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

bool IsExec(const WaitPoint& call) {
  return call.system_call == SYS_execve || call.system_call == SYS_execveat;
}

bool NeedsNoTracer(const ProcDir& process, const WaitPoint& call) {
  return call.system_call == SYS_ptrace ||
         (call.system_call == SYS_prctl && call.arguments[0] == PR_SET_PTRACER) ||
         (IsExec(call) && WouldLosePrivilege(process, call));
}

// Signals that a thread ignores wake it while it is traced. These calls do not survive that, and
// setsockopt makes others like them.
bool MindsIgnoredSignals(const WaitPoint& call) {
  constexpr int64_t kCalls[] = {SYS_epoll_wait, SYS_epoll_pwait,     SYS_epoll_pwait2,
                                SYS_semop,      SYS_rt_sigtimedwait, SYS_semtimedop,
                                SYS_setsockopt, SYS_io_getevents,    SYS_io_uring_enter};
  return std::ranges::count(kCalls, call.system_call) > 0 || CanBeCutShort(call);
}

class LaunchTracer {
 public:
  LaunchTracer(const ProcDir& process, const Tracee& tracee,
               absl::FunctionRef<bool(const Tracee&)> on_program)
      : process_(process), tracee_(tracee), on_program_(on_program) {}

  // False once the trace is over.
  bool OnStop(const PtraceStop& stop) {
    const std::optional<StoppedThread> thread = StoppedThread::Read(tracee_.tid());
    if (!thread || !thread->is_64_bit() || stop.kind == PtraceStop::kJobControl) {
      tracee_.Detach(stop.signal);
      return false;
    }
    if (stop.kind == PtraceStop::kCallEntry && thread->call()) return OnEntry(*thread->call());
    if (stop.kind == PtraceStop::kCallExit && thread->call() &&
        !OnExit(*thread->call(), thread->registers()[kRax])) {
      tracee_.Detach();
      return false;
    }
    tracee_.RunToCall(stop.signal);
    return true;
  }

  bool HasSeenEnough() const {
    return stage_ == Stage::kRunning &&
           (calls_ > kMaxCalls || (Now() - since_ > kLongestTrace && process_.Children().empty()));
  }

 private:
  // A dynamic loader sets up the thread pointer once it has the libraries, or soon before.
  enum class Stage : uint8_t { kLauncher, kLoading, kHasThreadPointer, kRunning };

  bool OnEntry(const WaitPoint& call) {
    ++calls_;
    if (NeedsNoTracer(process_, call)) {
      tracee_.Detach();
      return false;
    }
    // A detach would break the wait that the thread is entering. The tracer's end does not.
    const bool stays = !MindsIgnoredSignals(call);
    stays ? tracee_.RunToCall() : tracee_.Run();
    return stays;
  }

  bool OnExit(const WaitPoint& call, uint64_t result) {
    const bool is_new_program = IsExec(call) && result == 0;
    if (is_new_program) stage_ = Stage::kLoading;
    if (stage_ == Stage::kLoading && call.system_call == SYS_arch_prctl && result == 0) {
      stage_ = Stage::kHasThreadPointer;
    }
    if (process_.ThreadCount() > 1) return false;
    if ((is_new_program || stage_ == Stage::kHasThreadPointer) && on_program_(tracee_)) {
      stage_ = Stage::kRunning;
      since_ = Now();
      calls_ = 0;
    }
    return true;
  }

  const ProcDir& process_;
  const Tracee tracee_;
  const absl::FunctionRef<bool(const Tracee&)> on_program_;
  Stage stage_ = Stage::kLauncher;
  // Since the program was loaded.
  MonoTime since_;
  int calls_ = 0;
};

}  // namespace

void TraceLaunch(const ProcDir& process, const std::atomic<bool>& stopping,
                 absl::FunctionRef<void()> on_traced,
                 absl::FunctionRef<bool(const Tracee&)> on_program) {
  const std::optional<Tracee> tracee = Tracee::Seize(process.pid());
  // It cannot run past this unseen.
  if (tracee) tracee->Interrupt();
  on_traced();
  if (!tracee) return;
  LaunchTracer tracer(process, *tracee, on_program);
  while (!stopping && !tracer.HasSeenEnough()) {
    const std::optional<PtraceStop> stop = tracee->AwaitStop(Now() + milliseconds(100));
    if (stop ? !tracer.OnStop(*stop) : tracee->HasDied()) return;
  }
}

}  // namespace profd
