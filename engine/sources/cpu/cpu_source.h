#pragma once

#include "engine/accounting/loss_account.h"
#include "engine/sources/cpu/sampler_control.h"

namespace profd {

// CPU time, which is always sampled. The samples go from the sampler through the targets to the
// recorder. This accounts for those that did not get there.
class CpuSource final : public Source {
 public:
  CpuSource(const SourceContext& context, const SamplerConfig& config, bool auto_stack_copy,
            std::vector<std::string> sampler_advice)
      : context_(context), control_(context, config, auto_stack_copy, std::move(sampler_advice)) {}

  // Returns a time up to which every sample and loss is recorded, and checked against the
  // scheduler.
  MonoTime Sync();
  // Dates the losses so far, so that no window of a later attach gets them.
  void RecordLosses() { RecordLosses(context_.Now(), 0); }
  void DescribeSampling(v1::GetStatusResponse& status) const;
  SamplerControl& control() { return control_; }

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
  void RecordLosses(MonoTime time, uint64_t least_taken);
  // A sentence if the period has been lengthened.
  std::optional<std::string> AdviceOnOverload() const;

  const SourceContext& context_;
  SamplerControl control_;
  LossAccount account_;
  MonoTime audited_at_;
};

}  // namespace profd
