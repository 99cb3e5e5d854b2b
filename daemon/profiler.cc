#include "daemon/profiler.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "daemon/access/request_limits.h"
#include "daemon/allocation_report.h"
#include "daemon/build_profile.h"
#include "daemon/status_report.h"
#include "daemon/thread_stacks.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr Duration kLookForCancel = std::chrono::milliseconds(100);

// Clocks that differ a little need no word.
constexpr Duration kNearFuture = std::chrono::seconds(1);

absl::Status OnlyForOperators(const char* what) {
  return Denied(std::string("no permission: ") + what + " would affect every user of this daemon");
}

// Hooking every child of a server is not something to do unasked. A descendant that has started a
// series of its own is asked for only by picking it.
bool IsAskedFor(const TargetFacts& target, const Scope& scope) {
  if (!scope.pids().empty()) return std::ranges::count(scope.pids(), target.pid) > 0;
  if (target.is_picked) return true;
  return scope.picks() && target.pid == target.series->pid;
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

absl::StatusOr<v1::AttachResponse> Profiler::Attach(const v1::AttachRequest& request,
                                                    const Caller& caller, Ingest::Choice choice) {
  ASSIGN_OR_RETURN(const auto attached, ingest_.Call([&](Ingest& ingest) {
    return ingest.Attach(request, choice, caller);
  }));
  v1::AttachResponse response;
  v1::Target& target = *response.mutable_target() = DescribeTarget(attached.facts);
  response.set_already_attached(attached.already);
  response.set_descendants(attached.descendants);
  if (!Settings().native_alloc()) return response;
  absl::Status hooked = CheckMayHook(caller);
  if (hooked.ok()) {
    hooked = heaps_.Start({attached.facts.pid}, /*restart=*/true, caller).status();
  } else if (heaps_.AnyTracked({attached.facts.pid})) {
    return response;
  }
  if (!hooked.ok()) {
    *target.mutable_heap() =
        ToProto(HeapView{.status = {.phase = HeapStatus::Phase::kFailed, .error = hooked}});
  }
  return response;
}

absl::StatusOr<v1::AttachResponse> Profiler::AttachOwn(pid_t id, Ingest::Choice choice) {
  v1::AttachRequest request;
  request.set_pid(id);
  return Attach(request, {}, choice);
}

absl::Status Profiler::AttachAtLaunch(pid_t pid) {
  v1::AttachRequest request;
  request.set_pid(pid);
  RETURN_IF_ERROR(
      ingest_.Call([&](Ingest& it) { return it.Attach(request, Ingest::Choice::kLaunched); })
          .status());
  return Settings().native_alloc() ? heaps_.StartAtLaunch(pid) : absl::OkStatus();
}

absl::Status Profiler::Detach(pid_t id, const Caller& caller) {
  const absl::StatusOr<ProcDir> process = ProcDir::Open(id);
  const pid_t pid = process.ok() ? process->pid() : id;
  const auto is_theirs = [&](const TargetFacts& it) {
    return it.pid == pid && it.state == TargetFacts::State::kRunning;
  };
  if (caller.restricted() &&
      std::ranges::none_of(Pick(Scope(caller)).value_or(std::vector<TargetFacts>()), is_theirs)) {
    return NotYours(id);
  }
  heaps_.Stop([&](const Ingest::Heap& heap) { return heap.root_pid == pid; });
  return ingest_.Call([&](Ingest& ingest) { return ingest.Detach(pid); });
}

bool Profiler::DetachAll() {
  heaps_.Stop([](const Ingest::Heap&) { return true; });
  return ingest_.Call([](Ingest& ingest) {
    const bool had_targets = ingest.any_running();
    ingest.DetachAll();
    return had_targets;
  });
}

absl::StatusOr<v1::ClearResponse> Profiler::Clear(const Caller& caller) {
  if (caller.restricted()) return OnlyForOperators("clearing the samples");
  v1::ClearResponse response;
  response.set_samples_dropped(ingest_.Call([](Ingest& ingest) { return ingest.Clear(); }));
  return response;
}

// Whoever can start to track their own heaps with a fetch can turn that off, and on again.
absl::StatusOr<v1::SetResponse> Profiler::SetOwnHeaps(const v1::SetRequest& request,
                                                      const Caller& caller) {
  v1::SetRequest others = request;
  others.clear_native_alloc();
  if (!request.has_native_alloc() || others.ByteSizeLong() > 0) {
    return OnlyForOperators("changing a setting");
  }
  ASSIGN_OR_RETURN(const std::vector<TargetFacts> theirs, Pick(Scope(caller)));
  const auto is_theirs = [&](const Ingest::Heap& heap) {
    return std::ranges::count(theirs, heap.key, &TargetFacts::key) > 0;
  };
  v1::SetResponse response;
  *response.mutable_settings() = Settings();
  if (!request.native_alloc()) {
    heaps_.Stop(is_theirs);
    return response;
  }
  std::vector<pid_t> stopped;
  for (const Ingest::Heap& heap : ingest_.Call([](Ingest& ingest) { return ingest.Heaps(); })) {
    if (is_theirs(heap) && heap.phase == HeapStatus::Phase::kStopped) stopped.push_back(heap.pid);
  }
  if (stopped.empty()) return OnlyForOperators("tracking every heap");
  RETURN_IF_ERROR(CheckMayHook(caller));
  ASSIGN_OR_RETURN(const HeapControl::Started started,
                   heaps_.Start(stopped, /*restart=*/true, caller));
  for (const std::string& refusal : started.refusals) response.add_notes(ValidUtf8(refusal));
  return response;
}

absl::StatusOr<v1::SetResponse> Profiler::Set(const v1::SetRequest& request, const Caller& caller) {
  if (caller.restricted()) return SetOwnHeaps(request, caller);
  v1::SetResponse response;
  ASSIGN_OR_RETURN(*response.mutable_settings(),
                   ingest_.Call([&](Ingest& ingest) { return ingest.Set(request); }));
  heaps_.set_interval(response.settings().alloc_interval_bytes());
  if (request.native_alloc()) {
    ASSIGN_OR_RETURN(const HeapControl::Started started,
                     heaps_.Start({}, /*restart=*/true, caller));
    for (const std::string& refusal : started.refusals) response.add_notes(ValidUtf8(refusal));
  } else if (request.has_native_alloc()) {
    heaps_.Stop([](const Ingest::Heap&) { return true; });
  }
  return response;
}

void Profiler::Advise(const std::string& subject, const std::string& sentence) {
  const std::lock_guard lock(advising_);
  advice_[subject] = ValidUtf8(sentence);
}

v1::GetStatusResponse Profiler::Status(const Caller& caller) {
  v1::GetStatusResponse status;
  FinishStatus(ingest_.Call([&](Ingest& ingest) { return ingest.Report(status, Scope(caller)); }),
               started_, status);
  if (caller.restricted()) {
    RestrictStatus(status);
    return status;
  }
  const std::lock_guard lock(advising_);
  for (const auto& [subject, sentence] : advice_) {
    if (!sentence.empty()) status.add_advice(sentence);
  }
  return status;
}

absl::StatusOr<v1::GetStacksResponse> Profiler::Stacks(const v1::GetStacksRequest& request,
                                                       const Caller& caller,
                                                       const FetchObserver& observer) {
  v1::FetchRequest targets;
  *targets.mutable_filter()->mutable_pids() = request.pids();
  targets.mutable_filter()->set_no_children(request.no_children());
  const Scope scope(caller, targets);
  RETURN_IF_ERROR(Admit(targets, scope));
  ASSIGN_OR_RETURN(ThreadStacks stacks, FindThreadStacks(ingest_, scope));
  ASSIGN_OR_RETURN(const BuildQueue::Turn turn, AwaitTurn(scope, observer));
  return NameThreadStacks(std::move(stacks));
}

absl::StatusOr<std::vector<TargetFacts>> Profiler::Pick(const Scope& scope) {
  return ingest_.Call([&](Ingest& ingest) { return ingest.Capturing().Pick(scope); });
}

absl::Status Profiler::Admit(const v1::FetchRequest& request, const Scope& scope) {
  RETURN_IF_ERROR(CheckRequest(request));
  return scope.caller().restricted() || scope.picks() ? Pick(scope).status() : absl::OkStatus();
}

absl::StatusOr<Profiler::Armed> Profiler::ArmHeaps(const Scope& scope) {
  ASSIGN_OR_RETURN(const std::vector<TargetFacts> picked, Pick(scope));
  std::vector<pid_t> pids;
  for (const TargetFacts& target : picked) {
    if (target.state == TargetFacts::State::kRunning && IsAskedFor(target, scope)) {
      pids.push_back(target.pid);
    }
  }
  if (pids.empty()) return Armed();
  if (attaches_by_pattern_ && !scope.picks() && pids.size() > 1 && !Settings().native_alloc()) {
    if (heaps_.AnyTracked(pids)) return Armed();
    return absl::FailedPreconditionError(
        absl::StrCat("this would hook the allocators of ", pids.size(),
                     " processes. Pick yours with --pid, --service or --unit"));
  }
  if (absl::Status allowed = CheckMayHook(scope.caller()); !allowed.ok()) {
    if (heaps_.AnyTracked(pids)) return Armed();
    return allowed;
  }
  ASSIGN_OR_RETURN(const auto started, heaps_.Start(pids, /*restart=*/false, scope.caller()));
  if (started.pids.empty()) return Armed();
  return Armed{absl::StrCat("Now tracking the heap of process ", absl::StrJoin(started.pids, ", "),
                            ", until `profctl set --native-alloc=off`.")};
}

absl::StatusOr<Profiler::Armed> Profiler::ArmClasses(const v1::FetchRequest& request,
                                                     const Scope& scope) {
  if (Settings().class_alloc()) return Armed();
  RETURN_IF_ERROR(ingest_.Call([&](Ingest& ingest) { return ingest.AddClassWatcher(scope); }));
  const auto remove = [this, &scope](void*) {
    ingest_.Call([&](Ingest& ingest) { ingest.RemoveClassWatcher(scope); });
  };
  return Armed{"Watching allocations by class for " + FormatDuration(WatchTime(request)) + ".",
               std::shared_ptr<void>(this, remove)};
}

absl::StatusOr<Profiler::Armed> Profiler::ArmWaits(const v1::FetchRequest& request,
                                                   const Scope& scope) {
  if (Settings().off_cpu()) return Armed();
  ASSIGN_OR_RETURN(const int number,
                   ingest_.Call([&](Ingest& it) { return it.Threads().WatchWaits(scope); }));
  const auto remove = [this, number](void*) {
    ingest_.Call([&](Ingest& ingest) { ingest.Threads().waits().Remove(number); });
  };
  return Armed{"Watching where threads wait for " + FormatDuration(WatchTime(request)) + ".",
               std::shared_ptr<void>(this, remove)};
}

absl::StatusOr<Profiler::Armed> Profiler::Arm(const v1::FetchRequest& request, const Scope& scope) {
  if (request.kind() == v1::KIND_NATIVE_ALLOC) return ArmHeaps(scope);
  if (request.kind() == v1::KIND_CLASS_ALLOC) return ArmClasses(request, scope);
  if (HasWaits(request.kind())) return ArmWaits(request, scope);
  return Armed();
}

absl::StatusOr<v1::Profile> Profiler::Fetch(const v1::FetchRequest& request, const Caller& caller,
                                            FetchObserver& observer) {
  const Scope scope(caller, request);
  RETURN_IF_ERROR(Admit(request, scope));
  // Nothing that is turned on adds to the past. A heap stays tracked, which serves a window that
  // has no fixed end.
  const TimeRange asked = RequestedWindow(request);
  const bool is_over = !request.has_last_ns() && asked.until <= Now();
  const bool is_of_the_past = asked != TimeRange() && !request.has_duration_ns();
  if (is_over || (is_of_the_past && request.kind() != v1::KIND_NATIVE_ALLOC)) {
    return AwaitAndBuild(request, scope, observer);
  }
  const MonoTime before = Now();
  ASSIGN_OR_RETURN(Armed armed, Arm(request, scope));
  if (armed.notice.empty()) {
    if (const Duration left = WatchTime(request); IsAnchored(request) && left > kNearFuture) {
      observer.Notice("The window ends in " + FormatDuration(left) + ". Waiting for that.", left);
    }
    return AwaitAndBuild(request, scope, observer);
  }
  observer.Notice(armed.notice, WatchTime(request));
  ASSIGN_OR_RETURN(TimeRange window, profd::Watch(ingest_, WatchTime(request), observer));
  if (armed.hold == nullptr) {
    window = request.has_duration_ns() ? TimeRange{before, window.until} : TimeRange();
  }
  armed.hold.reset();
  return Build(request, window, scope, observer);
}

absl::StatusOr<v1::Profile> Profiler::FetchStored(const v1::FetchRequest& request,
                                                  const Caller& caller,
                                                  const FetchObserver& observer) {
  const Scope scope(caller, request);
  RETURN_IF_ERROR(Admit(request, scope));
  return AwaitAndBuild(request, scope, observer);
}

absl::StatusOr<v1::Profile> Profiler::AwaitAndBuild(const v1::FetchRequest& request,
                                                    const Scope& scope,
                                                    const FetchObserver& observer) {
  TimeRange window;
  if (request.has_duration_ns()) {
    ASSIGN_OR_RETURN(window, profd::Watch(ingest_, WatchTime(request), observer));
    if (IsAnchored(request)) window.from = MonoTime();
  }
  return Build(request, window, scope, observer);
}

absl::Status Profiler::Watch(const v1::WatchRequest& request, const Caller& caller,
                             FetchObserver& observer,
                             absl::FunctionRef<bool(const v1::Profile&)> send) {
  RETURN_IF_ERROR(CheckRequest(request));
  const Duration interval = IntervalOf(request);
  const Scope scope(caller, request.fetch());
  RETURN_IF_ERROR(Admit(request.fetch(), scope));
  ASSIGN_OR_RETURN(const Armed armed, Arm(request.fetch(), scope));
  const TimeRange watched{.from = armed.hold != nullptr ? Now() : MonoTime()};
  while (true) {
    const MonoTime started = Now();
    if (const auto profile = Build(request.fetch(), watched, scope, observer);
        !profile.ok() || !send(*profile)) {
      return profile.status();
    }
    for (Duration left; (left = interval - (Now() - started)) > Duration();) {
      if (observer.cancelled()) return {};
      std::this_thread::sleep_for(std::min(left, kLookForCancel));
    }
  }
}

absl::StatusOr<BuildQueue::Turn> Profiler::AwaitTurn(const Scope& scope,
                                                     const FetchObserver& observer) {
  return builds_.Await(ClientId::Of(scope.caller()), [&] { return observer.cancelled(); });
}

absl::StatusOr<v1::Profile> Profiler::Build(const v1::FetchRequest& request, TimeRange window,
                                            const Scope& scope, const FetchObserver& observer) {
  window.Intersect(RequestedWindow(request));
  ASSIGN_OR_RETURN(const BuildQueue::Turn turn, AwaitTurn(scope, observer));
  Capture capture =
      ingest_.Call([&](Ingest& it) { return it.Capturing().Take(request, window, scope); });
  if (request.filter().has_to_ns() && window.until > Now() + kNearFuture) {
    capture.notes.emplace_back(
        "The window that you asked for has not ended, and this is the part so far. To wait for its "
        "end, give --from with --duration.");
  }
  return BuildProfile(std::move(capture), request.filter(), request.shape(),
                      observer.only_forwards() ? TrieForm::kEncoded : TrieForm::kColumns);
}

}  // namespace profd
