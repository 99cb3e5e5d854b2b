#pragma once

#include "engine/options.h"
#include "engine/sources/cpu/load_control.h"
#include "engine/sources/source.h"

namespace profd {

// Keeps the sampler's period, copy size and CPUs fit for the load. Owned by the ingest thread.
class SamplerControl {
 public:
  // `config` is what the sampler was created with, and `advice` what came with it.
  SamplerControl(const SourceContext& context, const SamplerConfig& config, bool auto_stack_copy,
                 std::vector<std::string> advice);

  absl::Status SetPeriod(Duration period);
  // Gives events to CPUs that have come online.
  void FollowCpus();
  void FitStackCopy();
  // To be called about once a second.
  void FitLoad(const LoadControl::Reading& reading);

  // It has the period that was asked for.
  const SamplerConfig& config() const { return config_; }
  bool auto_stack_copy() const { return auto_stack_copy_; }
  // Longer than the one that was asked for while profd is overloaded.
  Duration period() const;
  // The likely cause of CPU time without samples.
  std::string BlindSpot() const;
  const std::vector<std::string>& advice() const { return advice_; }

 private:
  absl::Status Reconfigure(const SamplerConfig& config, int slowdown);
  void TellAudit();

  const SourceContext& context_;
  SamplerConfig config_;
  bool auto_stack_copy_;
  std::vector<std::string> advice_;
  LoadControl load_;
  // What the period in force has been multiplied by.
  int slowdown_ = 1;
  // Why some CPU is not sampled.
  absl::Status cpu_problem_;
  MonoTime next_cpu_attempt_;
};

}  // namespace profd
