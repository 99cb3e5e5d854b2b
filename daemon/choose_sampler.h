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
  // What was asked for, less what this user cannot have.
  SamplerConfig config;
};

// Per-CPU events where they are allowed, unless the options say otherwise. Never ptrace unasked.
absl::StatusOr<ChosenSampler> ChooseSampler(const ProfilerOptions& options);

}  // namespace profd
