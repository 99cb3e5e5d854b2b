#include "daemon/profiler.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "daemon/advice.h"
#include "daemon/allocation_report.h"
#include "daemon/build_profile.h"
#include "daemon/thread_stacks.h"
#include "profile/weight.h"

namespace profd {
namespace {

// How long a fetch watches what it has just turned on.
Duration WatchTime(const v1::FetchRequest& request) {
  return request.has_duration_ns() ? FromNanos(request.duration_ns()).time_since_epoch()
                                   : std::chrono::seconds(5);
}

v1::Target::State ToProto(TargetFacts::State state) {
  if (state == TargetFacts::State::kRunning) return v1::Target::RUNNING;
  return state == TargetFacts::State::kDetached ? v1::Target::DETACHED : v1::Target::EXITED;
}

v1::Target ToProto(const TargetFacts& facts) {
  v1::Target target;
  target.set_pid(facts.pid);
  target.set_root_pid(facts.root_pid);
  target.set_name(ValidUtf8(facts.name));
  target.set_command_line(ValidUtf8(facts.command_line));
  target.set_state(ToProto(facts.state));
  target.set_samples(facts.samples);
  target.set_complete_stacks(facts.complete_stacks);
  target.set_continued_stacks(facts.continued_stacks);
  target.set_tag_source(static_cast<v1::TagSource>(facts.tag_source));
  return target;
}

v1::CodeMap ToProto(const CodeFileReport& report) {
  v1::CodeMap map;
  map.set_path(ValidUtf8(report.path));
  map.set_lines(report.entries);
  map.set_malformed_lines(report.malformed);
  map.set_refusal(ValidUtf8(report.refusal));
  map.set_skipped_bytes(report.skipped_bytes);
  return map;
}

v1::Target ToProto(const TargetView& view) {
  v1::Target target = ToProto(view.facts);
  if (view.runtime.kind != nullptr) target.set_runtime(std::string(view.runtime.kind->name()));
  view.runtime.CatchUp();
  const CodeReport code = view.runtime.Report();
  if (code.perf_map) *target.mutable_code_map() = ToProto(*code.perf_map);
  if (code.jitdump) *target.mutable_jitdump() = ToProto(*code.jitdump);
  for (const std::string& advice : AdviceOn(view)) target.add_advice(ValidUtf8(advice));
  return target;
}

Duration OwnCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

uint64_t OwnResidentBytes() {
  const absl::StatusOr<ProcDir> self = ProcDir::Open(getpid());
  return self.ok() ? self->Status().value_or(ProcStatus()).resident_bytes : 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Profiler>> Profiler::Create(const ProfilerOptions& options) {
  ASSIGN_OR_RETURN(ChosenSampler sampler, ChooseSampler(options));
  return std::unique_ptr<Profiler>(
      new Profiler(std::make_unique<Ingest>(options, std::move(sampler)), options.heap));
}

v1::Settings Profiler::Settings() {
  return ingest_.Call([](Ingest& ingest) { return ingest.Settings(); });
}

absl::StatusOr<v1::AttachResponse> Profiler::Attach(pid_t id) {
  ASSIGN_OR_RETURN(const auto attached,
                   ingest_.Call([&](Ingest& ingest) { return ingest.Attach(id, /*held=*/false); }));
  v1::AttachResponse response;
  v1::Target& target = *response.mutable_target() = ToProto(attached.facts);
  response.set_already_attached(attached.already);
  if (!Settings().native_alloc()) return response;
  if (const auto started = heaps_.Start({attached.facts.pid}, /*restart=*/true); !started.ok()) {
    *target.mutable_heap() = profd::ToProto(
        {.status = {.phase = HeapStatus::Phase::kFailed, .error = started.status()}});
  }
  return response;
}

absl::Status Profiler::AttachAtLaunch(pid_t pid, const std::string& command) {
  RETURN_IF_ERROR(ingest_.Call([&](Ingest& it) { return it.Attach(pid, /*held=*/true); }).status());
  return Settings().native_alloc() ? heaps_.StartAtLaunch(pid, command) : absl::OkStatus();
}

absl::Status Profiler::Detach(pid_t id) {
  const absl::StatusOr<ProcDir> process = ProcDir::Open(id);
  const pid_t pid = process.ok() ? process->pid() : id;
  heaps_.Stop(pid);
  return ingest_.Call([&](Ingest& ingest) { return ingest.Detach(pid); });
}

bool Profiler::DetachAll() {
  heaps_.Stop(std::nullopt);
  return ingest_.Call([](Ingest& ingest) {
    const bool had_targets = ingest.any_running();
    ingest.DetachAll();
    return had_targets;
  });
}

uint64_t Profiler::Clear() {
  return ingest_.Call([](Ingest& ingest) { return ingest.Clear(); });
}

absl::StatusOr<v1::SetResponse> Profiler::Set(const v1::SetRequest& request) {
  v1::SetResponse response;
  ASSIGN_OR_RETURN(*response.mutable_settings(),
                   ingest_.Call([&](Ingest& ingest) { return ingest.Set(request); }));
  heaps_.set_interval(response.settings().alloc_interval_bytes());
  if (request.native_alloc()) {
    ASSIGN_OR_RETURN(const HeapControl::Started started, heaps_.Start({}, /*restart=*/true));
    for (const std::string& refusal : started.refusals) response.add_notes(ValidUtf8(refusal));
  } else if (request.has_native_alloc()) {
    heaps_.Stop(std::nullopt);
  }
  return response;
}

v1::GetStatusResponse Profiler::Status() {
  v1::GetStatusResponse status;
  Capture all = ingest_.Call([&](Ingest& ingest) { return ingest.Report(status); });
  std::ranges::sort(all.targets, {}, [](const TargetView& target) { return target.facts.key; });
  for (const TargetView& view : all.targets) {
    v1::Target& target = *status.add_targets() = ToProto(view);
    const auto heap = all.heaps.find(view.facts.key);
    if (heap != all.heaps.end()) *target.mutable_heap() = profd::ToProto(heap->second);
  }
  for (const std::string& advice : AdviceOn(status.losses())) status.add_advice(advice);
  status.set_version(kVersion);
  status.set_pid(getpid());
  status.set_uptime_ns((Now() - started_).count());
  status.set_cpu_ns(OwnCpuTime().count());
  status.set_resident_bytes(OwnResidentBytes());
  return status;
}

absl::StatusOr<TimeRange> Profiler::WatchAsAsked(const v1::FetchRequest& request,
                                                 FetchObserver& observer) {
  return request.has_duration_ns() ? Watch(ingest_, WatchTime(request), observer) : TimeRange();
}

absl::StatusOr<TimeRange> Profiler::WatchHeaps(const v1::FetchRequest& request,
                                               FetchObserver& observer) {
  const MonoTime before = Now();
  ASSIGN_OR_RETURN(const auto started, heaps_.Start(request.filter().pids(), /*restart=*/false));
  if (started.pids.empty()) return WatchAsAsked(request, observer);
  observer.Notice(
      absl::StrCat("Now tracking the heap of process ", absl::StrJoin(started.pids, ", "),
                   ", until `profctl set --native-alloc=off`."),
      WatchTime(request));
  ASSIGN_OR_RETURN(const TimeRange watched, Watch(ingest_, WatchTime(request), observer));
  return request.has_duration_ns() ? TimeRange{before, watched.until} : TimeRange();
}

absl::StatusOr<TimeRange> Profiler::WatchClasses(const v1::FetchRequest& request,
                                                 FetchObserver& observer) {
  const bool is_of_the_past = RequestedWindow(request) != TimeRange() && !request.has_duration_ns();
  if (is_of_the_past || Settings().class_alloc()) return WatchAsAsked(request, observer);
  RETURN_IF_ERROR(ingest_.Call([](Ingest& ingest) { return ingest.AddClassWatcher(); }));
  observer.Notice("Watching allocations by class for " + FormatDuration(WatchTime(request)) + ".",
                  WatchTime(request));
  absl::StatusOr<TimeRange> watched = Watch(ingest_, WatchTime(request), observer);
  ingest_.Call([](Ingest& ingest) { ingest.RemoveClassWatcher(); });
  return watched;
}

absl::StatusOr<TimeRange> Profiler::WatchWaits(const v1::FetchRequest& request,
                                               FetchObserver& observer) {
  const bool is_of_the_past = RequestedWindow(request) != TimeRange() && !request.has_duration_ns();
  if (is_of_the_past || Settings().off_cpu()) return WatchAsAsked(request, observer);
  ASSIGN_OR_RETURN(const int number, ingest_.Call([](Ingest& ingest) {
    return ingest.AddWaitWatcher([](auto&) { return true; });
  }));
  observer.Notice("Watching where threads wait for " + FormatDuration(WatchTime(request)) + ".",
                  WatchTime(request));
  absl::StatusOr<TimeRange> watched = Watch(ingest_, WatchTime(request), observer);
  ingest_.Call([&](Ingest& ingest) { ingest.RemoveWaitWatcher(number); });
  return watched;
}

absl::StatusOr<v1::GetStacksResponse> Profiler::Stacks(const v1::GetStacksRequest& request) {
  std::vector<pid_t> pids(request.pids().begin(), request.pids().end());
  if (pids.empty())
    for (const auto& heap : ingest_.Call([](Ingest& it) { return it.Heaps(); }))
      pids.push_back(heap.pid);
  ASSIGN_OR_RETURN(ThreadStacks stacks, FindThreadStacks(ingest_, pids));
  const std::lock_guard lock(building_);
  return NameThreadStacks(std::move(stacks));
}

absl::StatusOr<v1::Profile> Profiler::Fetch(const v1::FetchRequest& request,
                                            FetchObserver& observer) {
  absl::StatusOr<TimeRange> window =
      absl::UnimplementedError("this daemon has no such kind of profile. Upgrade it");
  if (request.kind() == v1::KIND_CPU) window = WatchAsAsked(request, observer);
  if (request.kind() == v1::KIND_NATIVE_ALLOC) window = WatchHeaps(request, observer);
  if (request.kind() == v1::KIND_CLASS_ALLOC) window = WatchClasses(request, observer);
  if (HasWaits(request.kind())) window = WatchWaits(request, observer);
  RETURN_IF_ERROR(window.status());
  window->Intersect(RequestedWindow(request));
  return Build(request, *window);
}

absl::StatusOr<v1::Profile> Profiler::Build(const v1::FetchRequest& request, TimeRange window) {
  const std::lock_guard lock(building_);
  Capture capture = ingest_.Call([&](Ingest& ingest) { return ingest.Take(request, window); });
  return BuildProfile(std::move(capture), request.filter(), request.shape());
}

}  // namespace profd
