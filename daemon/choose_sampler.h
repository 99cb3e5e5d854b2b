#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/sampler.h"
#include "daemon/options.h"

namespace profd {

struct ChosenSampler {
  std::unique_ptr<Sampler> sampler;
  // What a better one would add, and how to get it.
  std::vector<std::string> advice;
};

// Per-CPU events where they are allowed, unless `choice` says otherwise.
absl::StatusOr<ChosenSampler> ChooseSampler(EventChoice choice, const SamplerConfig& config);

}  // namespace profd
