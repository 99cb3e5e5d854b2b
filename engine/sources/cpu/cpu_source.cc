#include "engine/sources/cpu/cpu_source.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"
#include "engine/sources/cpu/unsampled_time.h"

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

CpuSource::CpuSource(const SourceContext& context, const SamplerConfig& config,
                     bool auto_stack_copy, std::vector<std::string> sampler_advice)
    : context_(context),
      config_(config),
      auto_stack_copy_(auto_stack_copy),
      advice_(std::move(sampler_advice)),
      load_(MaxWorkers(context.targets.host().CountAllowedCpus()), context.Now()) {
  TellAudit();
}

Duration CpuSource::period() const { return Slowed(config_.period, slowdown_); }

void CpuSource::FollowCpus() {
  if (!cpu_problem_.ok() && context_.Now() < next_cpu_attempt_) return;
  if (!context_.sampler.HaveCpusChanged()) return;
  // This dates the start of the gap, and the second call has /proc read after its end.
  context_.targets.OnEventsMissed();
  context_.targets.Update();
  cpu_problem_ = Reconfigure(config_, slowdown_);
  next_cpu_attempt_ = context_.Now() + std::chrono::seconds(1);
  context_.targets.OnEventsMissed();
}

void CpuSource::FitStackCopy() {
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

absl::Status CpuSource::Reconfigure(const SamplerConfig& config, int slowdown) {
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

void CpuSource::TellAudit() {
  context_.targets.audit().set_sampling({period(), context_.sampler.Info().counts_cpu_time});
}

std::string CpuSource::BlindSpot() const {
  if (cpu_problem_.ok()) return context_.sampler.Info().blind_spot;
  return absl::StrCat("a new CPU that profd cannot sample: ", cpu_problem_.message());
}

MonoTime CpuSource::Sync() {
  TargetTable& targets = context_.targets;
  FollowCpus();
  const uint64_t taken = context_.sampler.CountTaken().value_or(0);
  // The processes that this finds have their clocks read too.
  targets.Update();
  const MonoTime now = context_.Now();
  targets.audit().ReadClocks();
  const FamilyTimes family_times = context_.sampler.TakeFamilyCpuTimes();
  targets.Drain(now);
  RecordLosses(now, 0);
  if (taken > account_.ever_taken()) {
    // Any that the kernel was still writing is in its ring by now.
    targets.Update();
    RecordLosses(now, taken);
  }
  const TimeRange since{std::exchange(audited_at_, now), now};
  targets.audit().Reconcile(now, family_times, LostSamples(account_.Within(since, {})));
  return now;
}

void CpuSource::RecordLosses(MonoTime time, uint64_t least_taken) {
  const TargetTable& targets = context_.targets;
  account_.Record(time,
                  {context_.sampler.Losses(), targets.offered(), targets.untargeted(), least_taken},
                  targets.quotas());
}

absl::Status CpuSource::Configure(const v1::SetRequest& request) {
  SamplerConfig config = config_;
  config.period = Duration(request.period_ns());
  if (!request.has_period_ns() || config.period == config_.period) return {};
  RETURN_IF_ERROR(Reconfigure(config, /*slowdown=*/1));
  load_.ResetSlowdown();
  return {};
}

void CpuSource::DescribeSettings(v1::Settings& settings) const {
  settings.set_auto_stack_copy(auto_stack_copy_);
  settings.set_period_ns(config_.period.count());
  settings.set_stack_copy_bytes(config_.stack_copy_bytes);
  settings.set_follow_children(config_.follow_children);
}

// A stack can be continued only from a read just after its sample.
Duration CpuSource::Poll() {
  FitStackCopy();
  if (!context_.recorder.walker().is_continuing(context_.Now(), period())) return Duration::max();
  return std::max<Duration>(period(), std::chrono::milliseconds(1));
}

void CpuSource::KeepHouse(MonoTime now) {
  load_.Observe({now, account_.ever_taken(), account_.ever_lost_to_full_rings(),
                 context_.recorder.walk_time()});
  context_.recorder.SetWorkers(load_.workers());
  // If that fails, it is tried again.
  if (load_.slowdown() != slowdown_) Reconfigure(config_, load_.slowdown()).IgnoreError();
}

void CpuSource::OnClear(MonoTime /*now*/) {
  account_.Clear();
  context_.targets.audit().ClearUnsampled();
  context_.targets.ForEach([](Target& target) {
    TargetFacts& facts = target.facts();
    facts.samples = facts.complete_stacks = facts.continued_stacks = 0;
    target.cpu_account()->ClearUnsampled();
  });
}

Source::Plan CpuSource::PlanCapture(const v1::FetchRequest& /*request*/) {
  return {.store = &context_.recorder.cpu_log().store,
          .rounds_of = [](Target& target) { return std::vector{target.facts().watched}; },
          .rounds = Coverage::Rounds::kAll,
          .has_vm_tags = true};
}

absl::Status CpuSource::Complete(const v1::FetchRequest& /*request*/, const Selection& selection,
                                 Capture& capture) {
  absl::flat_hash_set<QuotaId> quotas;
  std::vector<const CpuAccount*> accounts;
  Duration brief_time{};
  for (const Target* target : selection.targets) {
    quotas.insert(target->quota()->id());
    accounts.push_back(target->cpu_account().get());
    brief_time = std::max(brief_time, accounts.back()->time_passed_on());
  }
  v1::Header& header = capture.header;
  header.set_period_ns(config_.period.count());
  // The last record of an ended target's losses comes after its end.
  *header.mutable_losses() = account_.Within({capture.window.from, selection.window.until}, quotas);
  AddCpuGaps(accounts, period(), capture);
  ExplainUnsampledTime(BlindSpot(), *header.mutable_losses());
  if (const auto advice = AdviceOnOverload()) capture.notes.push_back(*advice);
  capture.explain_empty = [brief_time](const Capture& it) {
    return WhyNoCpuSamples(it, brief_time);
  };
  return {};
}

void CpuSource::DescribeTarget(Target& target, v1::Target& out) {
  if (target.facts().state == TargetFacts::State::kReplacedByExec) return;
  out.set_unsampled_ns(target.cpu_account()->unsampled().count());
}

void CpuSource::DescribeSampling(v1::GetStatusResponse& status) const {
  const SamplerInfo sampler = context_.sampler.Info();
  status.set_sampler(sampler.name);
  status.set_events(sampler.events);
  status.set_samples_kernel(sampler.samples_kernel);
  status.set_ring_bytes(sampler.ring_bytes);
  status.set_sampling_period_ns(period().count());
  status.mutable_advice()->Add(advice_.begin(), advice_.end());
  status.mutable_advice()->Add(sampler.advice.begin(), sampler.advice.end());
  if (const auto advice = AdviceOnOverload()) status.add_advice(*advice);

  const SampleStore& store = context_.recorder.cpu_log().store;
  v1::Losses& losses = *status.mutable_losses() = account_.losses();
  losses.set_unsampled_ns(context_.targets.audit().unsampled().count());
  ExplainUnsampledTime(BlindSpot(), losses);
  losses.set_aged_out(store.aged_out());
  losses.set_unknown_tags(context_.recorder.unknown_tags());
  status.set_samples_stored(store.stored());
  status.set_samples_taken(account_.taken());
}

std::optional<std::string> CpuSource::AdviceOnOverload() const {
  if (period() == config_.period) return std::nullopt;
  return "profd could not keep up, and for now samples only every " + FormatDuration(period()) +
         ". Those samples weigh more, and shares stay right. Use a longer --period, or give profd "
         "more CPU.";
}

}  // namespace profd
