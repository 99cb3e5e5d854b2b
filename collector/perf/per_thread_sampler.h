#pragma once

#include <memory>

#include "collector/sampler.h"

namespace profd {

// Samples with one timer for each thread and CPU, which new threads and children inherit. Users
// may do this to their own processes without privilege. Each thread starts a fresh period, and
// without privilege the kernel hides system time: both are reported as unsampled.
absl::StatusOr<std::unique_ptr<Sampler>> CreatePerThreadSampler(const SamplerConfig& config);

}  // namespace profd
