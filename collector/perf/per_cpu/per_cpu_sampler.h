#pragma once

#include <memory>

#include "collector/sampler.h"

namespace profd {

// Samples with timers on each CPU, which a BPF filter confines to the targets. It adds nothing
// to their context switches, and sees threads however short they live. It needs CAP_PERFMON and
// CAP_BPF.
absl::StatusOr<std::unique_ptr<Sampler>> CreatePerCpuSampler(const SamplerConfig& config);

}  // namespace profd
