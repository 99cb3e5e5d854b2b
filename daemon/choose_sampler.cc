#include "daemon/choose_sampler.h"

#include <absl/strings/str_cat.h>

#include "collector/kernel/kernel_symbols.h"
#include "collector/perf/per_cpu_sampler.h"
#include "collector/perf/per_thread_sampler.h"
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

}  // namespace

absl::StatusOr<ChosenSampler> ChooseSampler(const ProfilerOptions& options) {
  SamplerConfig config = options.sampler;
  if (options.sampler_choice == SamplerChoice::kPtrace) {
    return ChosenSampler{.sampler = CreatePtraceSampler(config), .config = config};
  }
  config.kernel_frames = config.kernel_frames && KernelSymbols::AreVisible();
  ASSIGN_OR_RETURN(ChosenSampler chosen, ChooseEvents(options.events, config));
  chosen.config = config;
  return chosen;
}

}  // namespace profd
