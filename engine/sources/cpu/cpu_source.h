#pragma once

#include "engine/accounting/loss_account.h"
#include "engine/sources/cpu/load_control.h"
#include "engine/sources/source.h"

namespace profd {

// CPU time, which is always sampled. The samples go from the sampler through the targets to the
// recorder. This fits the sampler to the load, and accounts for the samples that did not get there.
class CpuSource final : public Source {
 public:
  // `config` is what the sampler was created with, and `sampler_advice` what came with it.
  CpuSource(const SourceContext& context, const SamplerConfig& config, bool auto_stack_copy,
            std::vector<std::string> sampler_advice);

  // Returns a time up to which every sample and loss is recorded, and checked against the
  // scheduler.
  MonoTime Sync();
  // Dates the losses so far, so that no window of a later attach gets them.
  void RecordLosses() { RecordLosses(context_.Now(), 0); }
  void DescribeSampling(v1::GetStatusResponse& status) const;
  // Gives events to CPUs that have come online.
  void FollowCpus();
  // It has the period that was asked for.
  const SamplerConfig& config() const { return config_; }

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_CPU;
  }
  absl::Status Configure(const v1::SetRequest& request) override;
  void DescribeSettings(v1::Settings& settings) const override;
  Duration Poll() override;
  void KeepHouse(MonoTime now) override;
  void OnClear(MonoTime now) override;
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;
  void DescribeTarget(Target& target, v1::Target& out) override;

 private:
  // Longer than the one that was asked for while profd is overloaded.
  Duration period() const;
  void FitStackCopy();
  absl::Status Reconfigure(const SamplerConfig& config, int slowdown);
  void TellAudit();
  void RecordLosses(MonoTime time, uint64_t least_taken);
  // The likely cause of CPU time without samples.
  std::string BlindSpot() const;
  // A sentence if the period has been lengthened.
  std::optional<std::string> AdviceOnOverload() const;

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
  LossAccount account_;
  MonoTime audited_at_;
};

}  // namespace profd
