#include "daemon/ingest.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/setting_limits.h"
#include "collector/perf/refusal.h"

namespace profd {
namespace {

using std::chrono::milliseconds;
using State = TargetFacts::State;

// Rings wake the thread only when they fill. A busy target is looked at sooner, while its files,
// its children and its generated code can still be reached.
constexpr auto kSleepWhileBusy = milliseconds(100);
constexpr auto kSleepWhileIdle = milliseconds(1000);
constexpr auto kHousekeepingInterval = milliseconds(950);

absl::Status CheckIsProgram(const ProcDir& dir) {
  if (dir.HasExited()) return TargetRefusal(dir, ESRCH);
  const absl::StatusOr<ProcStatus> status = dir.Status();
  if (!status.ok() || status->has_memory || status->threads > 1) return status.status();
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", dir.pid(), " has no user-mode code: it is a kernel thread, or is exiting"));
}

}  // namespace

Ingest::Ingest(const ProfilerOptions& options, ChosenSampler sampler)
    : options_(options),
      sampler_(std::move(sampler.sampler)),
      sampler_advice_(std::move(sampler.advice)),
      recorder_(options.buffer_bytes, options.depth),
      targets_(recorder_, options.sampler.follow_children) {}

void Ingest::Drain() {
  sampler_->Drain(Now(), targets_);
  if (const std::vector<pid_t> exited = targets_.Exited(); !exited.empty()) {
    sampler_->Drain(Now(), targets_);
    for (const pid_t pid : exited) targets_.EndExited(pid);
  }
  if (targets_.FinishBatch()) last_activity_ = Now();
  absl::erase_if(roots_, [&](pid_t root) {
    if (targets_.Find(root) != nullptr || !targets_.Members(root).empty()) return false;
    sampler_->Detach({.root = root});
    return true;
  });
}

std::optional<Duration> Ingest::Tick() {
  Drain();
  const MonoTime now = Now();
  if (now - losses_recorded_at_ >= kHousekeepingInterval || !any_running()) {
    RecordLosses(now);
    targets_.ForgetBefore(recorder_.store().complete_since());
  }
  if (!any_running()) return std::nullopt;
  return now - last_activity_ < kSleepWhileIdle ? kSleepWhileBusy : kSleepWhileIdle;
}

MonoTime Ingest::Sync() {
  const MonoTime now = Now();
  Drain();
  RecordLosses(now);
  return now;
}

void Ingest::RecordLosses(MonoTime time) {
  const SamplerLosses lost = sampler_->Losses();
  v1::Losses totals;
  totals.set_ring_full(lost.ring_full);
  totals.set_throttles(lost.throttles);
  totals.set_process_records(lost.process_records);
  totals.set_unsampled_ns(lost.unsampled.count());
  losses_.Record(time, totals);
  losses_recorded_at_ = time;
}

absl::StatusOr<Ingest::Attached> Ingest::Attach(pid_t id, bool held) {
  Sync();
  ASSIGN_OR_RETURN(ProcDir dir, ProcDir::Open(id));
  const pid_t pid = dir.pid();
  if (const Target* known = targets_.Find(pid)) return Attached{known->facts(), true};
  RETURN_IF_ERROR(CheckIsProgram(dir));
  // The events come first, so that nothing is mapped unseen after /proc has been read.
  RETURN_IF_ERROR(sampler_->Attach(dir));
  RecordLosses(Now());
  const absl::StatusOr<Target*> target = targets_.Add(std::move(dir), held);
  if (!target.ok()) {
    sampler_->Detach({.root = pid});
    return target.status();
  }
  roots_.insert(pid);
  last_activity_ = Now();
  return Attached{(*target)->facts()};
}

absl::Status Ingest::Detach(pid_t id) {
  Drain();
  const absl::StatusOr<ProcDir> dir = ProcDir::Open(id);
  const pid_t pid = dir.ok() ? dir->pid() : id;
  if (!targets_.Members(pid).empty()) {
    DetachFamily(pid);
    return absl::OkStatus();
  }
  const Target* child = targets_.Find(pid);
  if (child == nullptr) {
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, " is not being sampled. `profctl status` lists those that are"));
  }
  const pid_t root = child->facts().root_pid;
  return absl::FailedPreconditionError(absl::StrCat("process ", pid, " is sampled as a child of ",
                                                    root, ". Run `profctl detach ", root, "`"));
}

void Ingest::DetachAll() {
  Drain();
  for (const ProcessFamily& family : targets_.Families()) DetachFamily(family.root);
}

void Ingest::DetachFamily(pid_t root) {
  roots_.erase(root);
  // A member may fork just before it is let go, so this repeats until no new one turns up.
  std::vector<pid_t> released;
  for (std::vector<pid_t> members; (members = targets_.Members(root)) != released;
       released = members) {
    for (const ProcessFamily& family : targets_.Families()) {
      if (family.root == root) sampler_->Detach(family);
    }
    sampler_->Drain(Now(), targets_);
  }
  const MonoTime now = Now();
  for (const pid_t pid : released) targets_.End(pid, State::kDetached, now);
  RecordLosses(now);
  targets_.FinishBatch();
}

uint64_t Ingest::Clear() {
  cleared_at_ = Sync();
  const uint64_t dropped = recorder_.store().stored();
  recorder_.store().Clear(cleared_at_);
  recorder_.ResetCounts();
  targets_.ForEach([](Target& target) { target.ResetCounts(); });
  targets_.ForgetBefore(cleared_at_);
  return dropped;
}

absl::StatusOr<v1::Settings> Ingest::Set(const v1::SetRequest& request) {
  const Duration period = FromNanos(request.period_ns()).time_since_epoch();
  if (request.has_period_ns()) RETURN_IF_ERROR(CheckPeriod(period));
  if (request.has_depth()) RETURN_IF_ERROR(CheckDepth(request.depth()));
  Sync();
  if (request.has_period_ns() && period != options_.sampler.period) {
    RETURN_IF_ERROR(sampler_->SetPeriod(period, targets_.Families()));
    options_.sampler.period = period;
  }
  if (request.has_depth()) recorder_.set_depth(request.depth());
  return Settings();
}

v1::Settings Ingest::Settings() const {
  v1::Settings settings;
  settings.set_period_ns(options_.sampler.period.count());
  settings.set_depth(recorder_.depth());
  settings.set_stack_copy_bytes(options_.sampler.stack_copy_bytes);
  settings.set_buffer_bytes(options_.buffer_bytes);
  settings.set_follow_children(options_.sampler.follow_children);
  return settings;
}

Capture Ingest::Take(TimeRange window) {
  const SampleStore& store = recorder_.store();
  const MonoTime now = Sync();
  Capture capture{.window = window};
  capture.window.Intersect({store.complete_since(), now});
  TimeRange watched{.from = MonoTime::max(), .until = {}};
  targets_.ForEach([&](Target& target) {
    const TimeRange life = target.facts().watched;
    capture.has_other_targets |= !life.Overlaps(capture.window);
    if (!life.Overlaps(capture.window)) return;
    capture.targets.push_back(target.View());
    watched = {std::min(watched.from, life.from), std::max(watched.until, life.until)};
  });
  // The last record of an ended target's losses comes after its end.
  *capture.header.mutable_losses() =
      losses_.Within({std::max(capture.window.from, watched.from), capture.window.until});
  if (window.from < store.complete_since()) {
    capture.header.mutable_losses()->set_aged_out(store.aged_out());
  }
  if (!capture.targets.empty()) capture.window.Intersect(watched);
  if (capture.targets.empty()) capture.window.from = capture.window.until;
  capture.samples = store.TakeSnapshot(capture.window);
  capture.header.set_period_ns(options_.sampler.period.count());
  capture.header.set_depth(recorder_.depth());
  return capture;
}

std::vector<TargetView> Ingest::Report(v1::GetStatusResponse& status) {
  Sync();
  const SamplerInfo sampler = sampler_->Info();
  status.set_sampler(sampler.name);
  status.set_events(sampler.events);
  status.set_samples_kernel(sampler.samples_kernel);
  status.set_ring_bytes(sampler.ring_bytes);
  status.mutable_advice()->Add(sampler_advice_.begin(), sampler_advice_.end());
  status.mutable_advice()->Add(sampler.advice.begin(), sampler.advice.end());
  *status.mutable_settings() = Settings();

  const SampleStore& store = recorder_.store();
  *status.mutable_losses() = losses_.Within({.from = cleared_at_});
  status.mutable_losses()->set_aged_out(store.aged_out());
  status.mutable_losses()->set_unknown_tags(recorder_.unknown_tags());
  status.set_samples_stored(store.stored());
  status.set_stored_bytes(store.bytes());
  status.set_samples_taken(store.stored() + store.aged_out() + status.losses().ring_full());

  std::vector<TargetView> views;
  targets_.ForEach([&](Target& target) { views.push_back(target.View()); });
  return views;
}

}  // namespace profd
