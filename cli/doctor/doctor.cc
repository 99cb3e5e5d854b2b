#include "cli/doctor/doctor.h"

#include <absl/strings/str_cat.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/units.h"
#include "cli/doctor/probes.h"
#include "export/page.h"

namespace profd {
namespace {

constexpr uint64_t kComfortableLockedBytes = uint64_t{2} << 20;
constexpr uint64_t kComfortableFiles = 4096;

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
    if (host_.own_event_error != 0) {
      ExplainNoEvents();
      Lacks("limited", "Without perf, profd can sample by stopping one thread at a time",
            "profd --sampler=ptrace --pid " + pid_);
      return false;
    }
    Has("CPU profiles of your own processes");
    Check(host_.Has(CAP_SYS_PTRACE), "Other users' processes", Sudo());
    Check(host_.may_sample_kernel, "Time in the kernel", Sudo());
    const bool has_bpf = host_.Has(CAP_SYS_ADMIN) || (host_.Has(CAP_BPF) && host_.Has(CAP_PERFMON));
    const char* per_cpu = "Per-CPU events, which cost the target least and see short-lived threads";
    if (host_.has_btf) {
      Check(has_bpf, per_cpu, Sudo());
    } else {
      Lacks("no", std::string(per_cpu) + ". They need a kernel with CONFIG_DEBUG_INFO_BTF", "");
    }
    CheckHeaps();
    if (!has_bpf) CheckLimits();
    return true;
  }

  // Returns whether a daemon of this user's could sample it.
  bool CheckProcess(const ProcessFacts& process) {
    page_.Section("Process " + pid_ + " (" + process.name + ")");
    if (!process.has_memory) {
      Lacks("no", "It is a kernel thread, or has exited", "");
      return false;
    }
    const bool may_sample = process.event_error == 0 && process.may_read_maps;
    std::string why;
    if (!process.may_read_maps) {
      why = process.user != geteuid()
                ? absl::StrCat(": it runs as user ", process.user)
                : ": it is not dumpable, or has groups or capabilities that you lack";
    }
    Check(may_sample, "CPU profiles" + why, Sudo());
    if (process.is_32_bit) {
      Lacks("no", "Stacks and heap tracking: it runs 32-bit code", "");
    } else if (!process.may_write_memory) {
      Lacks("no", "Heap tracking: you may not write to its memory", Sudo());
    } else if (process.is_under_seccomp && process.tracer != 0) {
      Lacks("no",
            absl::StrCat("Heap tracking: its seccomp filter cannot be read while process ",
                         process.tracer, " traces it. Detach that, or trust the filter with"),
            "profd --pid " + pid_ + " --allow-seccomp");
    } else {
      Check(!process.is_under_seccomp || MayReadFilters(),
            process.is_under_seccomp
                ? "Heap tracking, if its seccomp filter allows that and profd knows its allocator"
                : "Heap tracking, if profd knows its allocator",
            Sudo());
    }
    return may_sample;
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

  bool MayReadFilters() const { return host_.Has(CAP_SYS_ADMIN) && !host_.is_under_seccomp; }

  void ExplainNoEvents() {
    if (host_.own_event_error == EACCES && host_.paranoia > 2) {
      Lacks("no", absl::StrCat("CPU profiles: kernel.perf_event_paranoid is ", *host_.paranoia),
            "sudo sysctl kernel.perf_event_paranoid=2");
    } else if (host_.is_under_seccomp) {
      Lacks("no", "CPU profiles: a seccomp filter forbids perf_event_open, as in most containers",
            "docker run --cap-add PERFMON --cap-add SYS_PTRACE ...");
    } else {
      Lacks("no",
            absl::StrCat("CPU profiles: perf_event_open fails with ",
                         std::strerror(host_.own_event_error)),
            Sudo());
    }
  }

  void CheckHeaps() {
    constexpr int kNobodyMayAttach = 3;
    const std::string scope = absl::StrCat(": kernel.yama.ptrace_scope is ", host_.ptrace_scope);
    const std::string heaps = "Heap tracking in a running process";
    if (host_.ptrace_scope >= kNobodyMayAttach) {
      Lacks("no", heaps + scope + " until the next boot", "");
    } else if (host_.ptrace_scope > 0 && !host_.Has(CAP_SYS_PTRACE)) {
      Lacks("no", heaps + scope, "sudo sysctl kernel.yama.ptrace_scope=0");
    } else {
      Has(heaps);
      Check(MayReadFilters(), "The same under a seccomp filter", Sudo());
    }
  }

  void CheckLimits() {
    const uint64_t wanted = kComfortableLockedBytes * sysconf(_SC_NPROCESSORS_ONLN);
    if (host_.locked_memory_limit < wanted && !host_.Has(CAP_IPC_LOCK)) {
      Lacks("limited",
            "Rings are small, with " + FormatSize(host_.locked_memory_limit) + " of locked memory",
            absl::StrCat("sudo prlimit --pid $$ --memlock=", 2 * wanted));
    }
    if (host_.open_files_limit < kComfortableFiles) {
      Lacks("limited",
            absl::StrCat("Each thread takes a descriptor for each CPU, and you may have ",
                         host_.open_files_limit),
            "sudo prlimit --pid $$ --nofile=524288");
    }
  }

  const HostFacts host_ = HostFacts::Probe();
  const std::string pid_;
  Page page_;
};

}  // namespace

Diagnosis Diagnose(const absl::StatusOr<v1::GetStatusResponse>& daemon, pid_t pid,
                   const ExportOptions& options) {
  const std::optional<ProcessFacts> process = ProcessFacts::Probe(pid);
  if (pid > 0 && !process) {
    return {.verdict = absl::NotFoundError(absl::StrCat(
                "no process has the id ", pid, ". Find the right one with `pgrep -a NAME`"))};
  }
  Doctor doctor(pid, options);
  bool by_daemon = doctor.CheckDaemon(daemon);
  bool by_oneself = doctor.CheckHost();
  if (process) {
    by_oneself = doctor.CheckProcess(*process);
    by_daemon =
        by_daemon && process->has_memory && (!daemon->restricted() || process->may_read_maps);
  }
  Diagnosis diagnosis{std::move(doctor).Finish()};
  if (!by_daemon && !by_oneself) {
    diagnosis.verdict =
        absl::PermissionDeniedError("no CPU profile can be had as things are. See above");
  }
  return diagnosis;
}

}  // namespace profd
