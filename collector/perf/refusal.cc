#include "collector/perf/refusal.h"

#include <absl/strings/str_cat.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/proc_text.h"
#include "base/units.h"

namespace profd {
namespace {

// The highest kernel.perf_event_paranoid that lets users sample their own processes.
constexpr int kParanoiaForOwnProcesses = 2;

uint64_t SoftLimit(int resource) {
  rlimit limit{};
  getrlimit(static_cast<__rlimit_resource>(resource), &limit);
  return limit.rlim_cur;
}

absl::Status NoDescriptors(const std::string& need) {
  return absl::ResourceExhaustedError(absl::StrCat(need, ", and the limit on open files is ",
                                                   SoftLimit(RLIMIT_NOFILE),
                                                   ". Raise it with `ulimit -n`, or run profd as "
                                                   "root, which needs few"));
}

}  // namespace

absl::Status PerfRefusal(int error) {
  if (error == EMFILE || error == ENFILE) return NoDescriptors("sampling needs more descriptors");
  const int paranoia = KernelSetting("perf_event_paranoid").value_or(0);
  if (error == EACCES && paranoia > kParanoiaForOwnProcesses) {
    return absl::PermissionDeniedError(
        absl::StrCat("kernel.perf_event_paranoid is ", paranoia,
                     ", which forbids sampling without CAP_SYS_ADMIN. ",
                     geteuid() == 0 ? "Give profd that capability" : "Run profd with sudo",
                     ", or allow "
                     "it with `sudo sysctl kernel.perf_event_paranoid=2`"));
  }
  if (error != EACCES && error != EPERM && error != ENOSYS) {
    return ErrnoError("cannot open a perf event", error);
  }
  if (prctl(PR_GET_SECCOMP) > 0) {
    return absl::PermissionDeniedError(
        "a seccomp filter forbids perf_event_open, as in most containers. Run profd on the host, "
        "or start the container with `--cap-add PERFMON --cap-add SYS_PTRACE`");
  }
  if (error == ENOSYS) {
    return absl::UnimplementedError(
        "this kernel has no perf_event_open. Use one built with CONFIG_PERF_EVENTS");
  }
  return absl::PermissionDeniedError(
      "a security policy forbids perf_event_open. Run profd with sudo or CAP_PERFMON, and check "
      "the audit log for SELinux or AppArmor denials");
}

absl::Status TargetRefusal(const Process& target, int error) {
  const std::string process = absl::StrCat("process ", target.pid());
  if (error == EMFILE || error == ENFILE) {
    return NoDescriptors(absl::StrCat("per-thread events on ", process,
                                      " need a descriptor for each thread and CPU"));
  }
  const absl::StatusOr<ProcStatus> status = target.Status();
  if (!status.ok() || target.HasExited()) return absl::NotFoundError(process + " has exited");
  if (error != EACCES && error != EPERM) return ErrnoError("cannot sample " + process, error);

  const uid_t owner = status->real_uid != geteuid() ? status->real_uid : status->effective_uid;
  const std::string reason =
      owner != geteuid() ? absl::StrCat("it runs as user ", owner)
                         : "it is not dumpable, or has groups or capabilities that you lack";
  return absl::PermissionDeniedError(
      absl::StrCat("no permission to profile ", process, ": ", reason, ". ",
                   geteuid() == 0 ? "Give" : "Run profd with sudo, or give",
                   " profd CAP_SYS_PTRACE and CAP_PERFMON"));
}

absl::Status LockedMemoryRefusal(size_t needed_bytes) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "sampling needs ", FormatSize(needed_bytes), " of locked memory, but the limit is ",
      FormatSize(SoftLimit(RLIMIT_MEMLOCK)),
      " and this user's kernel.perf_event_mlock_kb is spent. Raise it with `ulimit -l`, stop "
      "another profiler, or run profd with sudo"));
}

}  // namespace profd
