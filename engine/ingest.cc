#include "engine/ingest.h"

#include <algorithm>
#include <bit>

#include "base/setting_limits.h"
#include "base/status.h"
#include "engine/query/capturer.h"
#include "engine/query/status_report.h"
#include "engine/sources/event_source.h"
#include "engine/sources/object_source.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// Rings wake the thread only when they fill. After a target has changed it looks sooner, while the
// target's files, children and generated code can still be reached.
constexpr Duration kSleepAfterChange = milliseconds(100);
constexpr Duration kLongestSleep = milliseconds(1000);
constexpr Duration kShortestSleep = milliseconds(1);
constexpr Duration kHousekeepingInterval = milliseconds(950);
constexpr int kHousekeepingPause = 50;

// A new kind of profile adds its source here.
std::vector<std::unique_ptr<Source>> OtherSources(const SourceContext& context, HeapSource& heaps) {
  std::vector<std::unique_ptr<Source>> sources;
  sources.push_back(std::make_unique<ObjectSource>(context, heaps));
  for (const char* name : kEventNames)
    sources.push_back(std::make_unique<EventSource>(context, name));
  return sources;
}

HeapOptions WithProbes(HeapOptions options, const Sampler& sampler) {
  options.probes = sampler.HeapProbes();
  return options;
}

}  // namespace

Ingest::Ingest(const EngineOptions& options, const Host& host, ChosenSampler sampler)
    : clock_(host.clock()),
      buffer_bytes_(options.buffer_bytes),
      sampler_(std::move(sampler.sampler)),
      recorder_(host, options.buffer_bytes, options.depth, options.continue_stacks),
      targets_(host, *sampler_, recorder_),
      cpu_(context_, sampler.config, options.auto_stack_copy, std::move(sampler.advice)),
      waits_(context_, options.sampler.kernel_frames),
      heaps_(context_, WithProbes(options.heap, *sampler_), options.native_alloc),
      other_sources_(OtherSources(context_, heaps_)) {
  for (const auto& source : other_sources_) sources_.push_back(source.get());
  thread_.Start(*this);
  v1::SetRequest request;
  request.set_off_cpu(options.off_cpu);
  // There is no target yet that could be refused.
  thread_.Call([&] { return waits_.Configure(request); }).IgnoreError();
}

Source& Ingest::SourceOf(const v1::FetchRequest& request) const {
  return **std::ranges::find_if(sources_, [&](const Source* it) { return it->Serves(request); });
}

void Ingest::Update() {
  targets_.Update();
  attacher_.DetachEnded();
}

std::vector<int> Ingest::WakeDescriptors() const {
  std::vector<int> descriptors = sampler_->WakeDescriptors();
  descriptors.push_back(targets_.exit_alarm().fd());
  return descriptors;
}

std::optional<Duration> Ingest::Tick() {
  targets_.exit_alarm().Silence();
  cpu_.FollowCpus();
  Update();
  MonoTime next = MonoTime::max();
  for (Source* source : sources_) {
    const Duration pause = source->Poll();
    if (pause < kLongestSleep) next = std::min(next, clock_.Now() + pause);
  }
  if (clock_.Now() >= next_housekeeping_ || !any_running()) KeepHouse();
  if (!any_running()) return std::nullopt;

  const MonoTime now = clock_.Now();
  const bool has_changed = now - targets_.last_change() < kLongestSleep;
  // A new target may need larger copies at once.
  const Duration usual = std::clamp((now - attacher_.last_attach()) / 4, kShortestSleep,
                                    has_changed ? kSleepAfterChange : kLongestSleep);
  return std::clamp(next - now, Duration(), usual);
}

void Ingest::KeepHouse() {
  const Duration cpu_before = clock_.ThreadCpuTime();
  const MonoTime now = Sync();
  // With per-thread events, that took a system call for each thread and CPU.
  next_housekeeping_ = now + std::clamp(kHousekeepingPause * (clock_.ThreadCpuTime() - cpu_before),
                                        kHousekeepingInterval, 5 * kHousekeepingInterval);
  attacher_.DetachEnded();
  targets_.ForgetUnneeded();
  RefreshTitles(now);
  for (Source* source : sources_) source->KeepHouse(now);
}

// A fetch reads the titles of those that run. This is for a worker that exits before one: it is
// looked at whenever its age has doubled.
void Ingest::RefreshTitles(MonoTime now) {
  const MonoTime before = std::exchange(titles_refreshed_, now);
  targets_.ForEachStarted([&](Target& target) {
    const MonoTime born = target.facts().watched.from;
    const auto doublings = [&](MonoTime time) {
      return std::bit_width<uint64_t>(std::max(time - born, Duration()) / milliseconds(1));
    };
    if (target.facts().samples > 0 && doublings(now) > doublings(before)) target.RefreshTitle();
  });
}

uint64_t Ingest::Clear() {
  for (Source* source : sources_) source->Flush();
  cleared_at_ = Sync();
  const uint64_t dropped = recorder_.Clear(cleared_at_);
  for (Source* source : sources_) source->OnClear(cleared_at_);
  targets_.ForgetUnneeded();
  return dropped;
}

absl::Status Ingest::Configure(const v1::SetRequest& request) {
  const Duration period = FromNanos(request.period_ns()).time_since_epoch();
  if (request.has_period_ns()) RETURN_IF_ERROR(CheckPeriod(period));
  if (request.has_depth()) RETURN_IF_ERROR(CheckDepth(request.depth()));
  if (request.has_alloc_interval_bytes()) {
    RETURN_IF_ERROR(CheckAllocInterval(request.alloc_interval_bytes()));
  }
  Sync();
  for (Source* source : sources_) RETURN_IF_ERROR(source->Configure(request));
  if (request.has_depth()) recorder_.set_depth(request.depth());
  Update();
  return {};
}

v1::Settings Ingest::Settings() const {
  v1::Settings settings;
  settings.set_depth(recorder_.depth());
  settings.set_buffer_bytes(buffer_bytes_);
  for (const Source* source : sources_) source->DescribeSettings(settings);
  return settings;
}

absl::StatusOr<Capture> Ingest::TakeCapture(const v1::FetchRequest& request, TimeRange window,
                                            const Scope& scope) {
  window.Intersect({cleared_at_, Sync()});
  return profd::TakeCapture(context_, SourceOf(request), request, window, scope);
}

std::vector<TargetView> Ingest::Report(const Scope& scope, v1::GetStatusResponse& status) {
  Sync();
  cpu_.DescribeSampling(status);
  *status.mutable_settings() = Settings();
  status.set_stored_bytes(recorder_.stored_bytes());
  status.set_stalled_calls(IoDeadline::CallsLeftBehind());
  status.set_ingest_threads(recorder_.workers());

  std::vector<Target*> reached;
  targets_.ForEach([&](Target& target) {
    if (scope.Reaches(target)) reached.push_back(&target);
  });
  std::ranges::sort(reached, {}, [](const Target* target) { return target->facts().key; });
  std::vector<TargetView> views;
  for (Target* target : reached) {
    target->RefreshTitle();
    v1::Target& out = *status.add_targets() =
        DescribeTarget(views.emplace_back(target->View()).facts);
    for (Source* source : sources_) source->DescribeTarget(*target, out);
  }
  return views;
}

}  // namespace profd
