#include "engine/sources/cpu/cpu_source.h"

#include "base/units.h"
#include "engine/sources/cpu/unsampled_time.h"

namespace profd {

MonoTime CpuSource::Sync() {
  TargetTable& targets = context_.targets;
  control_.FollowCpus();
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
  return request.has_period_ns() ? control_.SetPeriod(Duration(request.period_ns()))
                                 : absl::OkStatus();
}

void CpuSource::DescribeSettings(v1::Settings& settings) const {
  settings.set_auto_stack_copy(control_.auto_stack_copy());
  settings.set_period_ns(control_.config().period.count());
  settings.set_stack_copy_bytes(control_.config().stack_copy_bytes);
  settings.set_follow_children(control_.config().follow_children);
}

// A stack can be continued only from a read just after its sample.
Duration CpuSource::Poll() {
  control_.FitStackCopy();
  const Duration period = control_.period();
  if (!context_.recorder.walker().is_continuing(context_.Now(), period)) return Duration::max();
  return std::max<Duration>(period, std::chrono::milliseconds(1));
}

void CpuSource::KeepHouse(MonoTime now) {
  control_.FitLoad({now, account_.ever_taken(), account_.ever_lost_to_full_rings(),
                    context_.recorder.walk_time()});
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
  header.set_period_ns(control_.config().period.count());
  // The last record of an ended target's losses comes after its end.
  *header.mutable_losses() = account_.Within({capture.window.from, selection.window.until}, quotas);
  AddCpuGaps(accounts, control_.period(), capture);
  ExplainUnsampledTime(control_.BlindSpot(), *header.mutable_losses());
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
  status.set_sampling_period_ns(control_.period().count());
  status.mutable_advice()->Add(control_.advice().begin(), control_.advice().end());
  status.mutable_advice()->Add(sampler.advice.begin(), sampler.advice.end());
  if (const auto advice = AdviceOnOverload()) status.add_advice(*advice);

  const SampleStore& store = context_.recorder.cpu_log().store;
  v1::Losses& losses = *status.mutable_losses() = account_.losses();
  losses.set_unsampled_ns(context_.targets.audit().unsampled().count());
  ExplainUnsampledTime(control_.BlindSpot(), losses);
  losses.set_aged_out(store.aged_out());
  losses.set_unknown_tags(context_.recorder.unknown_tags());
  status.set_samples_stored(store.stored());
  status.set_samples_taken(account_.taken());
}

std::optional<std::string> CpuSource::AdviceOnOverload() const {
  const Duration period = control_.period();
  if (period == control_.config().period) return std::nullopt;
  return "profd could not keep up, and for now samples only every " + FormatDuration(period) +
         ". Those samples weigh more, and shares stay right. Use a longer --period, or give profd "
         "more CPU.";
}

}  // namespace profd
