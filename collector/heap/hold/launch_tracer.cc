#include "collector/heap/hold/launch_tracer.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>

#include "arch/machine.h"
#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/heap/hold/wait_kind.h"
#include "collector/heap/program/target_memory.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// Each traced call is some microseconds slower.
constexpr int kMaxCalls = 3000;
constexpr int kMaxLoaderCalls = 50000;
// For a program that has no child to wait for.
constexpr Duration kLongestTrace = std::chrono::seconds(1);

// For a call that has succeeded. Empty unless it installed a filter.
std::vector<sock_filter> FilterInstalledBy(const ProcDir& process, const WaitPoint& call) {
  const auto [number, arguments, sp, pc] = call;
  const bool installs = number == SYS_seccomp
                            ? arguments[0] == SECCOMP_SET_MODE_FILTER
                            : number == SYS_prctl && arguments[0] == PR_SET_SECCOMP &&
                                  arguments[1] == SECCOMP_MODE_FILTER;
  if (!installs) return {};
  const absl::StatusOr<TargetMemory> memory = TargetMemory::Open(process);
  const auto program = memory.ok() ? memory->Read<sock_fprog>(arguments[2]) : std::nullopt;
  if (!program) return {};
  const auto start = reinterpret_cast<VirtualAddress>(program->filter);
  const std::vector<uint8_t> bytes =
      memory->ReadBytes({start, start + program->len * sizeof(sock_filter)});
  std::vector<sock_filter> filter(bytes.size() / sizeof(sock_filter));
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(filter.data()));
  return filter;
}

// Under a tracer without CAP_SYS_PTRACE, a program starts without the privilege of its file.
bool WouldLosePrivilege(const ProcDir& process, const WaitPoint& call) {
  const std::string own = ReadFile("/proc/self/status").value_or("");
  if ((StatusNumber(own, "CapEff", 16) >> CAP_SYS_PTRACE & 1) != 0) return false;
  if (call.system_call == SYS_execveat) return true;
  const absl::StatusOr<TargetMemory> memory = TargetMemory::Open(process);
  const std::string name = memory.ok() ? memory->ReadPath(call.arguments[0]) : "";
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

// Letting go of a thread that is stopped at the entry of a wait would break that wait. Resuming it
// first, and leaving it to the tracer's end, does not.
class LaunchTracer {
 public:
  LaunchTracer(const ProcDir& process, const Tracee& tracee, const std::atomic<bool>& stopping,
               absl::FunctionRef<bool(const ParkedThread&)> on_program)
      : process_(process),
        tracee_(tracee),
        stopping_(stopping),
        on_program_(on_program),
        parked_{tracee} {}

  // These two return false once the trace is over.
  bool OnStop(const PtraceStop& stop) {
    const std::optional<StoppedThread> thread = StoppedThread::Read(tracee_.tid());
    const std::optional<WaitPoint> call =
        thread && thread->is_64_bit() ? thread->call() : std::nullopt;
    is_in_call_ = stop.kind == PtraceStop::kCallEntry;
    if (is_in_call_ && call) return OnEntry(*call);
    if (!thread || !thread->is_64_bit() || stop.kind == PtraceStop::kJobControl ||
        is_interrupted_ ||
        (stop.kind == PtraceStop::kCallExit && call &&
         !OnExit(*call, thread->registers()[kSystemCallResult])) ||
        HasSeenEnough()) {
      if (thread && is_interrupted_) thread->RestartCall(/*confined=*/true);
      tracee_.Detach(stop.signal);
      return false;
    }
    tracee_.RunToCall(stop.signal);
    return true;
  }

  bool OnQuiet() {
    if (tracee_.HasDied()) return false;
    if (!HasSeenEnough()) return true;
    // One that runs its own code could come to an entry just as the tracer ends.
    if (is_in_call_ || std::exchange(is_interrupted_, true)) return false;
    tracee_.Interrupt();
    return true;
  }

 private:
  // A dynamic loader sets up the thread pointer once it has the libraries, or soon before.
  enum class Stage : uint8_t { kLauncher, kLoading, kHasThreadPointer, kRunning };

  bool HasSeenEnough() const {
    if (stopping_ || calls_ > (stage_ == Stage::kLoading ? kMaxLoaderCalls : kMaxCalls))
      return true;
    return stage_ == Stage::kRunning && Now() - since_ > kLongestTrace &&
           process_.Children().empty();
  }

  bool OnEntry(const WaitPoint& call) {
    ++calls_;
    if (NeedsNoTracer(process_, call)) {
      tracee_.Detach();
      return false;
    }
    // After an interruption, the call may need a repair at its exit.
    const bool stays = is_interrupted_ || !MindsIgnoredSignals(call);
    stays ? tracee_.RunToCall() : tracee_.Run();
    return stays;
  }

  bool OnExit(const WaitPoint& call, int64_t result) {
    if (std::vector<sock_filter> filter =
            result >= 0 ? FilterInstalledBy(process_, call) : std::vector<sock_filter>();
        !filter.empty()) {
      parked_.filters.push_back(std::move(filter));
    }
    const bool is_new_program = IsExec(call) && result == 0;
    if (is_new_program) Enter(Stage::kLoading);
    if (stage_ == Stage::kLoading && call.system_call == kSetThreadPointerCall && result == 0) {
      Enter(Stage::kHasThreadPointer);
    }
    if (process_.ThreadCount() > 1) return false;
    if ((is_new_program || stage_ == Stage::kHasThreadPointer) && on_program_(parked_)) {
      Enter(Stage::kRunning);
    }
    return true;
  }

  void Enter(Stage stage) {
    stage_ = stage;
    since_ = Now();
    calls_ = 0;
  }

  const ProcDir& process_;
  const Tracee tracee_;
  const std::atomic<bool>& stopping_;
  const absl::FunctionRef<bool(const ParkedThread&)> on_program_;
  ParkedThread parked_;
  Stage stage_ = Stage::kLauncher;
  // Since the stage began.
  MonoTime since_;
  int calls_ = 0;
  bool is_in_call_ = false;
  bool is_interrupted_ = false;
};

}  // namespace

void TraceLaunch(const ProcDir& process, const std::atomic<bool>& stopping,
                 absl::FunctionRef<void()> on_traced,
                 absl::FunctionRef<bool(const ParkedThread&)> on_program) {
  const std::optional<Tracee> tracee = Tracee::Seize(process.pid());
  // It cannot run past this unseen.
  if (tracee) tracee->Interrupt();
  on_traced();
  if (!tracee) return;
  LaunchTracer tracer(process, *tracee, stopping, on_program);
  for (bool goes_on = true; goes_on;) {
    const std::optional<PtraceStop> stop = tracee->AwaitStop(Now() + milliseconds(100));
    goes_on = stop ? tracer.OnStop(*stop) : tracer.OnQuiet();
  }
}

}  // namespace profd
