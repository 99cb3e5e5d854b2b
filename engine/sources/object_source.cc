#include "engine/sources/object_source.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"
#include "runtimes/examples.h"

namespace profd {
namespace {

bool ReportsObjects(Target& target) {
  return target.sdk().follower() != nullptr ||
         (target.runtime().objects() != nullptr && target.facts().is_running());
}

// The rest of a sentence that says that no target does.
std::string HowToReport() {
  return absl::StrCat(", ", example::kReportsObjects,
                      ". For calls to malloc, use --kind=native-alloc");
}

}  // namespace

absl::StatusOr<Source::Lease> ObjectSource::Enable(const v1::FetchRequest& /*request*/,
                                                   const Scope& scope, Duration duration) {
  return context_.thread.Call([&]() -> absl::StatusOr<Lease> {
    if (watches_all_) return Lease();
    bool any = false;
    context_.targets.ForEach([&](Target& it) { any |= ReportsObjects(it) && scope.Takes(it); });
    if (!any)
      return absl::FailedPreconditionError("no running target reports its objects" + HowToReport());
    scopes_.push_back(&scope);
    context_.targets.Update();
    const auto release = [this, &scope] {
      std::erase(scopes_, &scope);
      context_.targets.Update();
    };
    return Lease{"Watching allocations by class for " + FormatDuration(duration) + ".",
                 Hold(context_.thread, release)};
  });
}

absl::Status ObjectSource::KeepOn(const v1::FetchRequest& /*request*/) {
  watches_all_ = true;
  return {};
}

absl::Status ObjectSource::Configure(const v1::SetRequest& request) {
  if (request.has_class_alloc()) watches_all_ = request.class_alloc();
  return {};
}

// Their rings are in the targets, and wake nobody.
Duration ObjectSource::Poll() {
  return watches_all_ || !scopes_.empty() ? std::chrono::milliseconds(15) : Duration::max();
}

bool ObjectSource::IsWanted(Target& target) const {
  const auto takes_it = [&](const Scope* scope) { return scope->Takes(target); };
  return ReportsObjects(target) && (watches_all_ || std::ranges::any_of(scopes_, takes_it));
}

void ObjectSource::CatchUp(Target& target, MonoTime until) {
  const bool is_wanted = IsWanted(target);
  if (is_wanted) log_.watched.Begin(target.facts().key, context_.Now());
  DrainSdk(target, until, is_wanted);
  PollRuntime(target, is_wanted);
  if (!is_wanted) log_.watched.End(target.facts().key, context_.Now());
}

void ObjectSource::OnEnd(Target& target) {
  DrainSdk(target, context_.Now(), IsWanted(target));
  PollRuntime(target, /*is_wanted=*/false);
}

void ObjectSource::DrainSdk(Target& target, MonoTime until, bool is_wanted) {
  SdkFollower* sdk = target.sdk().follower();
  if (sdk == nullptr) return;
  const uint64_t interval = is_wanted ? heaps_.control().interval() : 0;
  sdk->DrainObjects(until, interval, [&](const ClassAllocation& object) {
    const std::optional<pid_t> tid = sdk->ThreadOf(object);
    SampleContext context =
        tid ? target.threads().FindOrRead(*tid) : target.ContextOfUnknownThread();
    context.period = {};
    sdk->Describe(object, context);
    dropped_ += object.dropped_samples;
    context_.recorder.Record(log_, target,
                             {.context = context,
                              .time = object.time,
                              .state = object.dropped_samples == 0 ? &object.state : nullptr,
                              .allocation = Allocation{object.bytes, object.objects}});
  });
}

void ObjectSource::PollRuntime(Target& target, bool is_wanted) {
  ObjectSampler* sampler = target.runtime().objects();
  if (sampler == nullptr) return;
  const auto record = [&](const SampledObject& object) {
    const EventOrigin& origin = object.sample.origin;
    SampleContext context = target.threads().FindOrRead(origin.tid).OfThreadAlone();
    context.user_tag = kLostTagName;
    context.class_name = object.class_name.empty() ? "[Unknown Class]" : object.class_name;
    context_.recorder.Record(log_, target,
                             {.context = context,
                              .time = origin.time,
                              .state = &object.sample.state,
                              .skipped_frames = object.allocator_frames,
                              .allocation = object.allocation});
  };
  if (!is_wanted) sampler->Stop(record);
  heaps_.LendBreakpoints(target, is_wanted);
  if (is_wanted) sampler->Poll(record);
}

Source::Plan ObjectSource::PlanCapture(const v1::FetchRequest& /*request*/) {
  const auto rounds_of = [this](Target& target) {
    std::vector<TimeRange> rounds = log_.RoundsOf(target);
    return rounds.empty() ? std::nullopt : std::optional(std::move(rounds));
  };
  return {.store = &log_.store, .rounds_of = rounds_of};
}

absl::Status ObjectSource::Complete(const v1::FetchRequest& /*request*/, const Selection& selection,
                                    Capture& capture) {
  bool any_reports = false;
  for (Target* target : selection.targets) {
    const ObjectSampler* sampler = target->runtime().objects();
    any_reports |= sampler != nullptr || target->sdk().in_use();
    if (sampler == nullptr) continue;
    std::ranges::copy(sampler->notes(), std::back_inserter(capture.source_notes));
  }
  v1::Allocations& allocations = *capture.header.mutable_allocations();
  allocations.set_view(v1::Allocations::TOTAL);
  // A runtime's own sampler keeps to no interval, and has a note once it has been tried.
  allocations.set_interval_bytes(capture.source_notes.empty() ? heaps_.control().interval() : 0);
  allocations.set_dropped(dropped_);
  capture.explain_empty = [any_reports](const Capture& /*empty*/) -> std::string {
    if (!any_reports) return "No target reports its objects" + HowToReport() + ".";
    return "No object was sampled in this window. They are watched only on request: for a fetch "
           "with --duration, or from now on with `profctl set --class-alloc=on`, which also takes "
           "a smaller --alloc-interval.";
  };
  return {};
}

}  // namespace profd
