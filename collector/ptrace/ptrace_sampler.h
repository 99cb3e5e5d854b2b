#pragma once

#include <memory>

#include "collector/sampler.h"

namespace profd {

// What a user should know before choosing it.
inline constexpr const char* kPtraceRisk =
    "stops a running thread for microseconds at each sample, so a large read or write may return "
    "short, and a call may fail with EINTR if profd is killed just then";

// Samples without perf events, by stopping one running thread at a time. It blocks SIGCHLD in the
// calling thread, and is fastest if that is done before other threads start.
std::unique_ptr<Sampler> CreatePtraceSampler(const SamplerConfig& config);

}  // namespace profd
