#include "cli/doctor/doctor.h"

#include <absl/strings/str_cat.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "base/units.h"
#include "cli/doctor/trial.h"
#include "export/page.h"

namespace profd {
namespace {

constexpr uint64_t kComfortableLockedBytes = uint64_t{2} << 20;
constexpr uint64_t kComfortableFiles = 4096;

// The error number from opening a perf event on it, or 0. The event is never enabled.
int EventError(pid_t pid, bool with_kernel) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                             .size = sizeof(attributes),
                             .config = PERF_COUNT_SW_CPU_CLOCK,
                             .disabled = 1,
                             .exclude_kernel = !with_kernel};
  const ScopedFd event(
      syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  return event ? 0 : errno;
}

std::string ProcPath(pid_t pid, const char* entry) {
  return absl::StrCat("/proc/", pid, "/", entry);
}

ScopedFd Open(pid_t pid, const char* entry, int mode = O_RDONLY) {
  return ScopedFd(open(ProcPath(pid, entry).c_str(), mode | O_CLOEXEC));
}

bool Is32Bit(pid_t pid) {
  std::array<char, EI_NIDENT> header{};
  return read(Open(pid, "exe").get(), header.data(), EI_NIDENT) > 0 &&
         header[EI_CLASS] == ELFCLASS32;
}

// These two take the text of /proc/PID/status.
bool IsUnderSeccomp(const std::string& status) { return StatusNumber(status, "Seccomp") != 0; }

bool HasMemory(const std::string& status) {
  return StatusNumber(status, "VmSize") != 0 || StatusNumber(status, "Threads") > 1;
}

class Doctor {
 public:
  Doctor(pid_t pid, const ExportOptions& options)
      : pid_(pid > 0 ? std::to_string(pid) : "PID"), page_(options) {
    page_.Title("What user " + std::to_string(geteuid()) + " can profile here");
  }

  // Returns whether it can sample for this user.
  bool CheckDaemon(const absl::StatusOr<v1::GetStatusResponse>& daemon) {
    page_.Section("Through a running daemon");
    if (!daemon.ok()) {
      Lacks("none", std::string(daemon.status().message()), "");
      return false;
    }
    Has(absl::StrCat("profd ", daemon->version(), " answers, as pid ", daemon->pid(), ", with ",
                     daemon->events().empty() ? daemon->sampler() : daemon->events() + " events"));
    if (daemon->restricted()) {
      Lacks("limited", "It shows you only your own processes. For all, log in again after",
            "sudo usermod -aG profd $USER");
    }
    return true;
  }

  // Returns whether this user can sample their own processes.
  bool CheckHost() {
    page_.Section("With a daemon of your own");
    if (const int error = EventError(0, /*with_kernel=*/false); error != 0) {
      ExplainNoEvents(error);
      Lacks("limited", "Without perf, profd can sample by stopping one thread at a time",
            "profd --sampler=ptrace --pid " + pid_);
      return false;
    }
    Has("CPU profiles of your own processes");
    Check(HasCapability(CAP_SYS_PTRACE), "Other users' processes", Sudo());
    Check(EventError(0, /*with_kernel=*/true) == 0, "Time in the kernel", Sudo());
    const bool has_bpf =
        HasCapability(CAP_SYS_ADMIN) || (HasCapability(CAP_BPF) && HasCapability(CAP_PERFMON));
    const char* per_cpu = "Per-CPU events, which cost the target least and see short-lived threads";
    if (access("/sys/kernel/btf/vmlinux", F_OK) == 0) {
      Check(has_bpf, per_cpu, Sudo());
    } else {
      Lacks("no", std::string(per_cpu) + ". They need a kernel with CONFIG_DEBUG_INFO_BTF", "");
    }
    CheckHeaps();
    if (!has_bpf) CheckLimits();
    return true;
  }

  // Returns whether a daemon of this user's could sample it.
  bool CheckProcess(pid_t pid, const std::string& status) {
    const std::string name = ReadFile(ProcPath(pid, "comm")).value_or("");
    page_.Section("Process " + pid_ + " (" + name.substr(0, name.size() - 1) + ")");
    if (!HasMemory(status)) {
      Lacks("no", "It is a kernel thread, or has exited", "");
      return false;
    }
    const bool may_read_maps = static_cast<bool>(Open(pid, "maps"));
    const bool may_sample = may_read_maps && EventError(pid, /*with_kernel=*/false) == 0;
    std::string why;
    if (!may_read_maps) {
      const uint64_t user = StatusNumber(status, "Uid");
      why = user != geteuid() ? absl::StrCat(": it runs as user ", user)
                              : ": it is not dumpable, or has groups or capabilities that you lack";
    }
    Check(may_sample, "CPU profiles" + why, Sudo());
    const uint64_t tracer = StatusNumber(status, "TracerPid");
    if (Is32Bit(pid)) {
      Lacks("no", "Stacks and heap tracking: it runs 32-bit code", "");
    } else if (!Open(pid, "mem", O_RDWR)) {
      Lacks("no", "Heap tracking: you may not write to its memory", Sudo());
    } else if (IsUnderSeccomp(status) && tracer != 0) {
      Lacks("no",
            absl::StrCat("Heap tracking: its seccomp filter cannot be read while process ", tracer,
                         " traces it. Detach that, or trust the filter with"),
            "profd --pid " + pid_ + " --allow-seccomp");
    } else {
      Check(!IsUnderSeccomp(status) || MayReadFilters(),
            IsUnderSeccomp(status)
                ? "Heap tracking, if its seccomp filter allows that and profd knows its allocator"
                : "Heap tracking, if profd knows its allocator",
            Sudo());
    }
    return may_sample;
  }

  void CheckNames(const absl::StatusOr<v1::Target>& target) {
    if (!target.ok()) {
      return Lacks("unknown", "Names: " + std::string(target.status().message()), "");
    }
    Has("Names: " + (target->names().empty() ? "its native functions" : target->names()));
    for (const std::string& advice : target->advice()) Lacks("limited", advice, "");
  }

  std::string Finish() && { return std::move(page_).Finish(); }

 private:
  void Has(const std::string& what) { page_.Field("yes", what); }

  void Lacks(const char* label, const std::string& what, const std::string& command) {
    page_.Field(label, what, Style::kWarning);
    if (!command.empty()) page_.Field("", "$ " + command, Style::kStrong);
  }

  void Check(bool allowed, const std::string& what, const std::string& command) {
    allowed ? Has(what) : Lacks("no", what, command);
  }

  // Root that lacks something is in a container.
  std::string Sudo() const {
    if (geteuid() != 0) return "sudo profd --pid " + pid_;
    return "docker run --cap-add SYS_ADMIN --cap-add SYS_PTRACE --security-opt seccomp=unconfined "
           "...";
  }

  bool HasCapability(int number) const {
    return (StatusNumber(own_status_, "CapEff", 16) >> number & 1) != 0;
  }

  bool MayReadFilters() const {
    return HasCapability(CAP_SYS_ADMIN) && !IsUnderSeccomp(own_status_);
  }

  void ExplainNoEvents(int error) {
    const int paranoia = KernelSetting("perf_event_paranoid").value_or(0);
    if (error == EACCES && paranoia > 2) {
      Lacks("no", absl::StrCat("CPU profiles: kernel.perf_event_paranoid is ", paranoia),
            "sudo sysctl kernel.perf_event_paranoid=2");
    } else if (IsUnderSeccomp(own_status_)) {
      Lacks("no", "CPU profiles: a seccomp filter forbids perf_event_open, as in most containers",
            "docker run --cap-add PERFMON --cap-add SYS_PTRACE ...");
    } else {
      Lacks("no", absl::StrCat("CPU profiles: perf_event_open fails with ", std::strerror(error)),
            Sudo());
    }
  }

  void CheckHeaps() {
    constexpr int kNobodyMayAttach = 3;
    const int ptrace_scope = YamaScope();
    const std::string scope = absl::StrCat(": kernel.yama.ptrace_scope is ", ptrace_scope);
    const std::string heaps = "Heap tracking in a running process";
    if (ptrace_scope >= kNobodyMayAttach) {
      Lacks("no", heaps + scope + " until the next boot", "");
    } else if (ptrace_scope > 0 && !HasCapability(CAP_SYS_PTRACE)) {
      Lacks("no", heaps + scope, "sudo sysctl kernel.yama.ptrace_scope=0");
    } else {
      Has(heaps);
      Check(MayReadFilters(), "The same under a seccomp filter", Sudo());
    }
  }

  void CheckLimits() {
    rlimit locked{};
    rlimit files{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    getrlimit(RLIMIT_NOFILE, &files);
    const uint64_t wanted = kComfortableLockedBytes * sysconf(_SC_NPROCESSORS_ONLN);
    if (locked.rlim_cur < wanted && !HasCapability(CAP_IPC_LOCK)) {
      Lacks("limited", "Rings are small, with " + FormatSize(locked.rlim_cur) + " of locked memory",
            absl::StrCat("sudo prlimit --pid $$ --memlock=", 2 * wanted));
    }
    if (files.rlim_max < kComfortableFiles) {
      Lacks("limited",
            absl::StrCat("Each thread takes a descriptor for each CPU, and you may have ",
                         files.rlim_max),
            "sudo prlimit --pid $$ --nofile=524288");
    }
  }

  const std::string own_status_ = ReadFile("/proc/self/status").value_or("");
  const std::string pid_;
  Page page_;
};

const v1::Target* FindTarget(const absl::StatusOr<v1::GetStatusResponse>& daemon, pid_t pid) {
  if (!daemon.ok()) return nullptr;
  for (const v1::Target& target : daemon->targets()) {
    if (target.pid() == pid && target.state() == v1::Target::RUNNING) return &target;
  }
  return nullptr;
}

}  // namespace

Diagnosis Diagnose(const absl::StatusOr<v1::GetStatusResponse>& daemon, pid_t pid,
                   const ExportOptions& options) {
  const absl::StatusOr<std::string> status = ReadFile(ProcPath(pid, "status"));
  if (pid > 0 && !status.ok()) {
    return {.verdict = absl::NotFoundError(absl::StrCat(
                "no process has the id ", pid, ". Find the right one with `pgrep -a NAME`"))};
  }
  Doctor doctor(pid, options);
  bool by_daemon = doctor.CheckDaemon(daemon);
  bool by_oneself = doctor.CheckHost();
  if (status.ok()) {
    by_oneself = doctor.CheckProcess(pid, *status);
    if (const v1::Target* target = FindTarget(daemon, pid)) {
      doctor.CheckNames(*target);
    } else if (by_oneself) {
      doctor.CheckNames(TryToSample(pid));
    }
    by_daemon = by_daemon && HasMemory(*status) && (!daemon->restricted() || Open(pid, "maps"));
  }
  Diagnosis diagnosis{std::move(doctor).Finish()};
  if (!by_daemon && !by_oneself) {
    diagnosis.verdict =
        absl::PermissionDeniedError("no CPU profile can be had as things are. See above");
  }
  return diagnosis;
}

}  // namespace profd
