#include "collector/threads/trace_refusal.h"

#include <absl/strings/str_cat.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "base/proc_text.h"
#include "collector/proc/process_memory.h"
#include "collector/threads/thread_files.h"

namespace profd {
namespace {

constexpr int kYamaDescendantsOnly = 1;
constexpr int kYamaNobody = 3;

TraceRights RightsOver(const ProcDir& process) {
  const ProcStatus status = process.Status().value_or(ProcStatus());
  TraceRights rights{.pid = process.pid(),
                     .owner = status.real_uid != geteuid() ? status.real_uid : status.effective_uid,
                     .user = geteuid()};
  // The kernel gives the files of a process that is not dumpable to root.
  struct stat file{};
  rights.dumpable =
      fstatat(process.fd(), "syscall", &file, 0) != 0 || file.st_uid == status.effective_uid;
  rights.yama_scope = YamaScope();
  return rights;
}

absl::Status Forbidden(const char* call) {
  return absl::PermissionDeniedError(
      absl::StrCat("a seccomp filter forbids ", call,
                   ". Run profd on the host, or start the container with `--cap-add SYS_PTRACE`"));
}

}  // namespace

absl::Status ExplainTraceRefusal(const TraceRights& rights) {
  const std::string privilege =
      rights.user == 0 ? "Give profd CAP_SYS_PTRACE" : "Run profd with sudo or CAP_SYS_PTRACE";
  const std::string yama = absl::StrCat("Yama's kernel.yama.ptrace_scope is ", rights.yama_scope);
  std::string reason;
  if (rights.yama_scope >= kYamaNobody) {
    reason = yama + ", which forbids that even to root. Set it lower in /etc/sysctl.d, and reboot";
  } else if (rights.owner != rights.user) {
    reason =
        absl::StrCat("it runs as user ", rights.owner, ". ", privilege, " and CAP_DAC_READ_SEARCH");
  } else if (!rights.dumpable) {
    reason = "it is not dumpable, as after setuid or prctl(PR_SET_DUMPABLE, 0). " + privilege;
  } else if (rights.yama_scope == kYamaDescendantsOnly) {
    reason = yama + ". " + privilege + ", or start the program as `profd -- COMMAND`";
  } else if (rights.yama_scope > 0) {
    reason = yama + ". " + privilege;
  } else {
    reason = "it has capabilities that profd lacks, or a security policy protects it. " + privilege;
  }
  return absl::PermissionDeniedError(
      absl::StrCat("no permission to read the threads of process ", rights.pid, ": ", reason));
}

absl::Status CheckMayReadThreads(const ProcDir& process) {
  const uint8_t own = 0;
  std::array<uint8_t, 1> copy{};
  if (ProcessMemory(getpid()).Read(reinterpret_cast<uintptr_t>(&own), copy) == 0) {
    return Forbidden("process_vm_readv");
  }
  if (access("/proc/thread-self/schedstat", R_OK) != 0) {
    return absl::UnimplementedError(
        "this kernel does not count the time of threads. Use one built with CONFIG_SCHED_INFO");
  }
  for (const pid_t tid : process.Threads()) {
    absl::Status status = ThreadFiles(process, tid)
                              .Guarded([](ThreadFiles& it) { return it.Wait().status(); })
                              .value_or(Stalled("it"));
    if (absl::IsPermissionDenied(status)) return ExplainTraceRefusal(RightsOver(process));
    if (!absl::IsNotFound(status)) return status;
  }
  return absl::NotFoundError(absl::StrCat("process ", process.pid(), " has exited"));
}

absl::Status CheckMayTrace(const ProcDir& process) {
  // Nothing is traced here, so the kernel itself would answer ESRCH.
  if (ptrace(PTRACE_INTERRUPT, getpid(), nullptr, nullptr) != 0 && errno != ESRCH) {
    return Forbidden("ptrace");
  }
  RETURN_IF_ERROR(CheckMayReadThreads(process));
  const pid_t tracer_thread = process.Status().value_or(ProcStatus()).tracer;
  if (tracer_thread == 0) return absl::OkStatus();
  const absl::StatusOr<ProcDir> tracer = ProcDir::Open(tracer_thread);
  if (!tracer.ok() || tracer->pid() == getpid()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("process ", process.pid(), " is already traced by ",
                   tracer->ThreadName(tracer->pid()), " (pid ", tracer->pid(),
                   "), and can have only one tracer. Detach that one, or use --sampler=perf"));
}

}  // namespace profd
