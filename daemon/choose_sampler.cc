#include "daemon/choose_sampler.h"

#include <absl/strings/str_cat.h>

#include "collector/perf/per_cpu_sampler.h"
#include "collector/perf/per_thread_sampler.h"

namespace profd {

absl::StatusOr<ChosenSampler> ChooseSampler(EventChoice choice, const SamplerConfig& config) {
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
  ASSIGN_OR_RETURN(chosen.sampler, CreatePerThreadSampler(config));
  return chosen;
}

}  // namespace profd
