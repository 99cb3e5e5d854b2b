#include "collector/live_host.h"

#include <absl/strings/str_cat.h>
#include <sched.h>
#include <unistd.h>

#include "base/status.h"
#include "collector/files/mapped_file.h"
#include "collector/kernel/kernel_symbols.h"
#include "collector/perf/per_cpu/per_cpu_sampler.h"
#include "collector/perf/per_thread_sampler.h"
#include "collector/proc/cpu_clock.h"
#include "collector/ptrace/ptrace_sampler.h"

namespace profd {
namespace {

absl::StatusOr<ChosenSampler> ChooseEvents(EventChoice choice, const SamplerConfig& config) {
  ChosenSampler chosen;
  if (choice != EventChoice::kPerThread) {
    absl::StatusOr<std::unique_ptr<Sampler>> per_cpu = CreatePerCpuSampler(config);
    if (per_cpu.ok()) return ChosenSampler{*std::move(per_cpu)};
    const absl::Status& refusal = per_cpu.status();
    const bool sudo_helps = absl::IsPermissionDenied(refusal) && geteuid() != 0;
    if (choice == EventChoice::kPerCpu) {
      return absl::Status(refusal.code(),
                          absl::StrCat("cannot use per-CPU events: ", refusal.message(),
                                       sudo_helps ? ". Run it with sudo, or use" : ". Use",
                                       " --events=per-thread"));
    }
    chosen.advice.push_back(absl::StrCat(
        "Per-thread events are in use, because ", refusal.message(),
        ". They slow the target's context switches, and miss threads that run for less than a "
        "period.",
        sudo_helps ? " Run profd with sudo to avoid that, and to sample system time." : ""));
  }
  absl::StatusOr<std::unique_ptr<Sampler>> per_thread = CreatePerThreadSampler(config);
  const absl::Status& refusal = per_thread.status();
  if (absl::IsPermissionDenied(refusal) || absl::IsUnimplemented(refusal)) {
    return absl::Status(
        refusal.code(),
        absl::StrCat(refusal.message(), ". Or use --sampler=ptrace, which ", kPtraceRisk));
  }
  ASSIGN_OR_RETURN(chosen.sampler, std::move(per_thread));
  return chosen;
}

class LinuxHost final : public Host {
 public:
  const Clock& clock() const override { return SystemClock(); }
  const Memory& memory() const override { return LiveMemory(); }

  absl::StatusOr<ChosenSampler> CreateSampler(const SamplerConfig& wanted, SamplerChoice choice,
                                              EventChoice events) override {
    if (choice == SamplerChoice::kPtrace) {
      return ChosenSampler{.sampler = CreatePtraceSampler(wanted), .config = wanted};
    }
    SamplerConfig config = wanted;
    config.kernel_frames = config.kernel_frames && KernelSymbols::AreVisible();
    ASSIGN_OR_RETURN(ChosenSampler chosen, ChooseEvents(events, config));
    chosen.config = config;
    return chosen;
  }

  absl::StatusOr<std::shared_ptr<const Process>> Open(pid_t id) const override {
    ASSIGN_OR_RETURN(ProcDir dir, ProcDir::Open(id));
    return std::make_shared<const ProcDir>(std::move(dir));
  }

  std::optional<Duration> CpuTimeOf(pid_t pid) const override { return ProcessCpuTime(pid); }

  std::optional<Owner> OwnerOf(const Process& process) const override {
    return profd::OwnerOf(*process.proc_dir());
  }

  Cgroup CgroupOf(const Process& process) const override { return Cgroup::Of(*process.proc_dir()); }

  absl::StatusOr<TargetFile> OpenMappedFile(const Process* process, int root,
                                            const MapsEntry& entry,
                                            MonoTime mapped_at) const override {
    const ProcDir* dir = process != nullptr ? process->proc_dir() : nullptr;
    return profd::OpenMappedFile(dir, root, entry, mapped_at);
  }

  size_t CountAllowedCpus() const override {
    cpu_set_t allowed{};
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  }

  size_t MaxDescriptors() const override { return sysconf(_SC_OPEN_MAX); }
};

}  // namespace

Host& LiveHost() {
  static Host& host = *new LinuxHost();
  return host;
}

}  // namespace profd
