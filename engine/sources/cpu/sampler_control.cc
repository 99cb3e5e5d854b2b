#include "engine/sources/cpu/sampler_control.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/status.h"

namespace profd {
namespace {

// Overload lengthens no period beyond this.
constexpr Duration kLongestSlowedPeriod = std::chrono::milliseconds(250);

size_t MaxWorkers(size_t cpus) {
  return std::clamp<size_t>(cpus / 8, std::min<size_t>(cpus, 2), Module::kMaxWorkers);
}

Duration Slowed(Duration period, int slowdown) {
  return std::max(period, std::min(period * slowdown, kLongestSlowedPeriod));
}

}  // namespace

SamplerControl::SamplerControl(const SourceContext& context, const SamplerConfig& config,
                               bool auto_stack_copy, std::vector<std::string> advice)
    : context_(context),
      config_(config),
      auto_stack_copy_(auto_stack_copy),
      advice_(std::move(advice)),
      load_(MaxWorkers(context.targets.host().CountAllowedCpus()), context.Now()) {
  TellAudit();
}

absl::Status SamplerControl::SetPeriod(Duration period) {
  if (period == config_.period) return {};
  SamplerConfig config = config_;
  config.period = period;
  RETURN_IF_ERROR(Reconfigure(config, /*slowdown=*/1));
  load_.ResetSlowdown();
  return {};
}

void SamplerControl::FollowCpus() {
  if (!cpu_problem_.ok() && context_.Now() < next_cpu_attempt_) return;
  if (!context_.sampler.HaveCpusChanged()) return;
  // This dates the start of the gap, and the second call has /proc read after its end.
  context_.targets.OnEventsMissed();
  context_.targets.Update();
  cpu_problem_ = Reconfigure(config_, slowdown_);
  next_cpu_attempt_ = context_.Now() + std::chrono::seconds(1);
  context_.targets.OnEventsMissed();
}

void SamplerControl::FitStackCopy() {
  const MonoTime now = context_.Now();
  CopySize& size = context_.recorder.walker().copy_size();
  if (!auto_stack_copy_ || !size.may_change(now)) return;
  SamplerConfig config = config_;
  config.stack_copy_bytes =
      size.Choose(config.stack_copy_bytes, context_.sampler.Info().affordable_stack_copy, now);
  if (config.stack_copy_bytes == config_.stack_copy_bytes) return;
  if (const absl::Status status = Reconfigure(config, slowdown_); !status.ok()) {
    auto_stack_copy_ = false;
    advice_.push_back(
        absl::StrCat("Stack copies no longer follow the targets: ", status.message(), "."));
  }
}

void SamplerControl::FitLoad(const LoadControl::Reading& reading) {
  load_.Observe(reading);
  context_.recorder.SetWorkers(load_.workers());
  // If that fails, it is tried again.
  if (load_.slowdown() != slowdown_) Reconfigure(config_, load_.slowdown()).IgnoreError();
}

Duration SamplerControl::period() const { return Slowed(config_.period, slowdown_); }

std::string SamplerControl::BlindSpot() const {
  if (cpu_problem_.ok()) return context_.sampler.Info().blind_spot;
  return absl::StrCat("a new CPU that profd cannot sample: ", cpu_problem_.message());
}

absl::Status SamplerControl::Reconfigure(const SamplerConfig& config, int slowdown) {
  TargetTable& targets = context_.targets;
  SamplerConfig slowed = config;
  slowed.period = Slowed(config.period, slowdown);
  // A child that is forked meanwhile may inherit only the old events, which are then closed.
  constexpr int kMaxAttempts = 4;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const uint64_t forks = targets.forks();
    RETURN_IF_ERROR(context_.sampler.Reconfigure(slowed, targets.OpenFamilies()));
    config_ = config;
    slowdown_ = slowdown;
    TellAudit();
    if (attempt > 0) targets.OnEventsMissed();
    targets.Update();
    if (targets.forks() == forks || !context_.sampler.Info().events_are_inherited) break;
  }
  return absl::OkStatus();
}

void SamplerControl::TellAudit() {
  context_.targets.audit().set_sampling({period(), context_.sampler.Info().counts_cpu_time});
}

}  // namespace profd
