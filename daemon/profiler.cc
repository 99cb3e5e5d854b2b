#include "daemon/profiler.h"

#include <algorithm>
#include <ctime>
#include <thread>

#include "base/text.h"
#include "base/version.h"
#include "daemon/advice.h"
#include "daemon/build_profile.h"

namespace profd {
namespace {

constexpr auto kWaitStep = std::chrono::milliseconds(100);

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
  if (facts.uses_sdk) target.set_tag_source(v1::TAG_SOURCE_SDK);
  return target;
}

v1::Target ToProto(const TargetView& view) {
  v1::Target target = ToProto(view.facts);
  if (view.perf_map != nullptr) view.perf_map->Poll();
  if (const auto report = view.perf_map != nullptr ? view.perf_map->Report() : std::nullopt) {
    v1::CodeMap& map = *target.mutable_code_map();
    map.set_path(report->path);
    map.set_lines(report->lines);
    map.set_malformed_lines(report->malformed_lines);
    map.set_refusal(report->refusal);
  }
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
  ASSIGN_OR_RETURN(ChosenSampler sampler, ChooseSampler(options.events, options.sampler));
  return std::unique_ptr<Profiler>(
      new Profiler(std::make_unique<Ingest>(options, std::move(sampler))));
}

absl::StatusOr<v1::AttachResponse> Profiler::Attach(pid_t id, bool held) {
  ASSIGN_OR_RETURN(const auto attached,
                   ingest_.Call([&](Ingest& it) { return it.Attach(id, held); }));
  v1::AttachResponse response;
  *response.mutable_target() = ToProto(attached.facts);
  response.set_already_attached(attached.already);
  return response;
}

absl::Status Profiler::Detach(pid_t id) {
  return ingest_.Call([&](Ingest& ingest) { return ingest.Detach(id); });
}

bool Profiler::DetachAll() {
  return ingest_.Call([](Ingest& ingest) {
    const bool had_targets = ingest.any_running();
    ingest.DetachAll();
    return had_targets;
  });
}

uint64_t Profiler::Clear() {
  return ingest_.Call([](Ingest& ingest) { return ingest.Clear(); });
}

absl::StatusOr<v1::Settings> Profiler::Set(const v1::SetRequest& request) {
  return ingest_.Call([&](Ingest& ingest) { return ingest.Set(request); });
}

v1::GetStatusResponse Profiler::Status() {
  v1::GetStatusResponse status;
  std::vector<TargetView> targets = ingest_.Call([&](Ingest& it) { return it.Report(status); });
  std::ranges::sort(targets, {}, [](const TargetView& target) { return target.facts.key; });
  for (const TargetView& target : targets) *status.add_targets() = ToProto(target);
  for (const std::string& advice : AdviceOn(status.losses())) status.add_advice(advice);
  status.set_version(kVersion);
  status.set_pid(getpid());
  status.set_uptime_ns((Now() - started_).count());
  status.set_cpu_ns(OwnCpuTime().count());
  status.set_resident_bytes(OwnResidentBytes());
  return status;
}

absl::StatusOr<TimeRange> Profiler::AwaitWindow(const v1::FetchRequest& request,
                                                absl::FunctionRef<bool()> cancelled) {
  const v1::Filter& filter = request.filter();
  TimeRange window{FromNanos(filter.from_ns()),
                   filter.has_to_ns() ? FromNanos(filter.to_ns()) : MonoTime::max()};
  if (request.has_last_ns()) {
    const uint64_t now = ToNanos(Now());
    window.Intersect({FromNanos(now - std::min(now, request.last_ns())), FromNanos(now)});
  }
  if (!request.has_duration_ns()) return window;

  const MonoTime start = ingest_.Call([](Ingest& ingest) { return ingest.Sync(); });
  const MonoTime end =
      FromNanos(ToNanos(start) + std::min<uint64_t>(request.duration_ns(), INT64_MAX));
  while (Now() < end && ingest_.Call([](Ingest& ingest) { return ingest.any_running(); })) {
    if (cancelled()) return absl::CancelledError("the fetch was cancelled");
    std::this_thread::sleep_until(std::min(end, Now() + kWaitStep));
  }
  window.Intersect({start, end});
  return window;
}

absl::StatusOr<v1::Profile> Profiler::Fetch(const v1::FetchRequest& request,
                                            absl::FunctionRef<bool()> cancelled) {
  if (request.kind() != v1::KIND_CPU) {
    return absl::UnimplementedError("this daemon has no such kind of profile. Upgrade it");
  }
  ASSIGN_OR_RETURN(const TimeRange window, AwaitWindow(request, cancelled));
  const std::lock_guard lock(building_);
  Capture capture = ingest_.Call([&](Ingest& ingest) { return ingest.Take(window); });
  return BuildProfile(std::move(capture), request.filter(), request.shape());
}

}  // namespace profd
