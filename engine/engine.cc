#include "engine/engine.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/ingest.h"
#include "engine/query/naming/build_profile.h"
#include "engine/query/request_limits.h"
#include "engine/query/status_report.h"
#include "engine/quota/build_queue.h"
#include "engine/sources/heap/heap_report.h"
#include "engine/sources/waits/thread_stacks.h"
#include "profile/query/fetch_window.h"
#include "symbolizer/elf/names_pool.h"

namespace profd {
namespace {

constexpr Duration kLookForCancel = std::chrono::milliseconds(100);
// Clocks that differ a little need no word.
constexpr Duration kNearFuture = std::chrono::seconds(1);

}  // namespace

template <typename Task>
auto Engine::Call(Task task) {
  return ingest_->context().thread.Call(std::move(task));
}

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(const EngineOptions& options, Host& host) {
  ASSIGN_OR_RETURN(ChosenSampler sampler,
                   host.CreateSampler(options.sampler, options.sampler_choice, options.events));
  return std::unique_ptr<Engine>(
      new Engine(host, std::make_unique<Ingest>(options, host, std::move(sampler))));
}

Engine::Engine(const Host& host, std::unique_ptr<Ingest> ingest)
    : host_(host), ingest_(std::move(ingest)), builds_(std::make_unique<BuildQueue>()) {}

Engine::~Engine() = default;

absl::StatusOr<v1::AttachResponse> Engine::Attach(const v1::AttachRequest& request,
                                                  const Caller& caller, AttachMode mode) {
  ASSIGN_OR_RETURN(v1::AttachResponse response,
                   Call([&] { return ingest_->attacher().Attach(request, mode, caller); }));
  v1::Target& target = *response.mutable_target();
  if (mode == AttachMode::kLaunched) {
    RETURN_IF_ERROR(ingest_->heaps().OnLaunch(target.pid()));
  } else if (const absl::Status hooked = ingest_->heaps().OnAttach(target.pid(), caller);
             !hooked.ok()) {
    *target.mutable_heap() =
        ToProto(HeapView{.status = {.phase = HeapStatus::Phase::kFailed, .error = hooked}});
  }
  return response;
}

absl::StatusOr<v1::AttachResponse> Engine::AttachOwn(pid_t id, AttachMode mode) {
  v1::AttachRequest request;
  request.set_pid(id);
  return Attach(request, {}, mode);
}

absl::Status Engine::Detach(pid_t id, const Caller& caller) {
  const std::shared_ptr<const Process> process = host_.Open(id).value_or(nullptr);
  const pid_t pid = process != nullptr ? process->pid() : id;
  const auto is_theirs = [&] {
    Target* target = ingest_->context().targets.Find(pid);
    return target != nullptr && Scope(caller).Reaches(*target);
  };
  if (caller.restricted() && !Call(is_theirs)) return NotYours(id);
  ingest_->heaps().control().Stop([&](const HeapTable::Entry& it) { return it.root_pid == pid; });
  return Call([&] { return ingest_->attacher().Detach(pid); });
}

bool Engine::DetachAll() {
  ingest_->heaps().control().Stop([](const HeapTable::Entry&) { return true; });
  return Call([&] {
    const bool had_targets = ingest_->context().targets.any_running();
    ingest_->attacher().DetachAll();
    return had_targets;
  });
}

void Engine::set_attaches_by_pattern(bool value) {
  ingest_->heaps().set_attaches_by_pattern(value);
}

absl::StatusOr<v1::ClearResponse> Engine::Clear(const Caller& caller) {
  if (caller.restricted()) return OnlyForOperators("clearing the samples");
  v1::ClearResponse response;
  response.set_samples_dropped(Call([&] { return ingest_->Clear(); }));
  return response;
}

absl::StatusOr<v1::SetResponse> Engine::Set(const v1::SetRequest& request, const Caller& caller) {
  v1::SetRequest others = request;
  others.clear_native_alloc();
  if (!caller.restricted()) {
    RETURN_IF_ERROR(Call([&] { return ingest_->Configure(request); }));
  } else if (!request.has_native_alloc() || others.ByteSizeLong() > 0) {
    return OnlyForOperators("changing a setting");
  }
  v1::SetResponse response;
  *response.mutable_settings() = Settings();
  if (!request.has_native_alloc()) return response;
  ASSIGN_OR_RETURN(const std::vector<std::string> notes,
                   ingest_->heaps().Switch(request.native_alloc(), caller));
  for (const std::string& note : notes) response.add_notes(ValidUtf8(note));
  return response;
}

v1::Settings Engine::Settings() {
  return Call([&] { return ingest_->Settings(); });
}

absl::Status Engine::KeepWatching(const v1::FetchRequest& request) {
  RETURN_IF_ERROR(CheckRequest(request, Now()));
  return Call([&] { return ingest_->SourceOf(request).KeepOn(request); });
}

absl::Status Engine::Admit(const v1::FetchRequest& request, const Scope& scope) {
  RETURN_IF_ERROR(CheckRequest(request, Now()));
  if (!scope.caller().restricted() && !scope.picks()) return {};
  return Call([&] { return scope.PickFrom(ingest_->context().targets).status(); });
}

absl::StatusOr<v1::Profile> Engine::Fetch(const v1::FetchRequest& request, const Caller& caller,
                                          FetchObserver& observer) {
  const Scope scope(caller, request);
  RETURN_IF_ERROR(Admit(request, scope));
  // Nothing that is turned on adds to the past. A heap stays tracked, which serves a window that
  // has no fixed end.
  const TimeRange asked = RequestedWindow(request, Now());
  const bool is_over = !request.has_last_ns() && asked.until <= Now();
  const bool is_of_the_past = asked != TimeRange() && !request.has_duration_ns();
  if (is_over || (is_of_the_past && request.kind() != v1::KIND_NATIVE_ALLOC)) {
    return AwaitAndBuild(request, scope, observer);
  }
  const MonoTime before = Now();
  ASSIGN_OR_RETURN(Source::Lease lease,
                   ingest_->SourceOf(request).Enable(request, scope, WatchTime(request, before)));
  if (lease.notice.empty()) {
    if (const Duration left = WatchTime(request, Now());
        IsAnchored(request) && left > kNearFuture) {
      observer.Notice("The window ends in " + FormatDuration(left) + ". Waiting for that.", left);
    }
    return AwaitAndBuild(request, scope, observer);
  }
  observer.Notice(lease.notice, WatchTime(request, Now()));
  ASSIGN_OR_RETURN(TimeRange window, Wait(WatchTime(request, Now()), observer));
  if (lease.hold == nullptr) {
    window = request.has_duration_ns() ? TimeRange{before, window.until} : TimeRange();
  }
  lease.hold.reset();
  return Build(request, window, scope, observer);
}

absl::StatusOr<v1::Profile> Engine::FetchStored(const v1::FetchRequest& request,
                                                const Caller& caller,
                                                const FetchObserver& observer) {
  const Scope scope(caller, request);
  RETURN_IF_ERROR(Admit(request, scope));
  return AwaitAndBuild(request, scope, observer);
}

absl::StatusOr<v1::Profile> Engine::AwaitAndBuild(const v1::FetchRequest& request,
                                                  const Scope& scope,
                                                  const FetchObserver& observer) {
  TimeRange window;
  if (request.has_duration_ns()) {
    ASSIGN_OR_RETURN(window, Wait(WatchTime(request, Now()), observer));
    if (IsAnchored(request)) window.from = MonoTime();
  }
  return Build(request, window, scope, observer);
}

absl::Status Engine::Watch(const v1::WatchRequest& request, const Caller& caller,
                           FetchObserver& observer,
                           absl::FunctionRef<bool(const v1::Profile&)> send) {
  RETURN_IF_ERROR(CheckRequest(request, Now()));
  const Duration interval = IntervalOf(request);
  const Scope scope(caller, request.fetch());
  RETURN_IF_ERROR(Admit(request.fetch(), scope));
  ASSIGN_OR_RETURN(const Source::Lease lease,
                   ingest_->SourceOf(request.fetch()).Enable(request.fetch(), scope, interval));
  const TimeRange watched{.from = lease.hold != nullptr ? Now() : MonoTime()};
  while (true) {
    const MonoTime started = Now();
    if (const auto profile = Build(request.fetch(), watched, scope, observer);
        !profile.ok() || !send(*profile)) {
      return profile.status();
    }
    for (Duration left; (left = interval - (Now() - started)) > Duration();) {
      if (observer.cancelled()) return {};
      host_.clock().SleepFor(std::min(left, kLookForCancel));
    }
  }
}

absl::StatusOr<BuildQueue::Slot> Engine::AwaitSlot(const Scope& scope,
                                                   const FetchObserver& observer) {
  const std::optional<Owner>& user = scope.caller().restricted_to;
  return builds_->Await(user ? std::optional(user->user) : std::nullopt,
                        [&] { return observer.cancelled(); });
}

absl::StatusOr<v1::Profile> Engine::Build(const v1::FetchRequest& request, TimeRange window,
                                          const Scope& scope, const FetchObserver& observer) {
  window.Intersect(RequestedWindow(request, Now()));
  ASSIGN_OR_RETURN(const BuildQueue::Slot slot, AwaitSlot(scope, observer));
  ASSIGN_OR_RETURN(Capture capture,
                   Call([&] { return ingest_->TakeCapture(request, window, scope); }));
  if (request.filter().has_to_ns() && window.until > Now() + kNearFuture) {
    capture.notes.emplace_back(
        "The window that you asked for has not ended, and this is the part so far. To wait for its "
        "end, give --from with --duration.");
  }
  return BuildProfile(std::move(capture), host_.memory(), request.filter(), request.shape(),
                      observer.only_forwards() ? TrieForm::kEncoded : TrieForm::kColumns);
}

absl::StatusOr<TimeRange> Engine::Wait(Duration duration, const FetchObserver& observer) {
  const MonoTime start = Call([&] { return ingest_->Sync(); });
  const MonoTime end = FromNanos(ToNanos(start) + duration.count());
  while (Now() < end && any_running()) {
    if (observer.cancelled()) return absl::CancelledError("the fetch was cancelled");
    if (observer.has_seen_enough()) return TimeRange{start, std::min(end, Now())};
    host_.clock().SleepFor(std::min(end - Now(), kLookForCancel));
  }
  return TimeRange{start, end};
}

absl::StatusOr<v1::GetStacksResponse> Engine::Stacks(const v1::GetStacksRequest& request,
                                                     const Caller& caller,
                                                     const FetchObserver& observer) {
  v1::FetchRequest targets;
  *targets.mutable_filter()->mutable_pids() = request.pids();
  targets.mutable_filter()->set_no_children(request.no_children());
  const Scope scope(caller, targets);
  RETURN_IF_ERROR(Admit(targets, scope));
  ASSIGN_OR_RETURN(ThreadStacks stacks,
                   FindThreadStacks(ingest_->context(), ingest_->waits().unwinder(), scope));
  ASSIGN_OR_RETURN(const BuildQueue::Slot slot, AwaitSlot(scope, observer));
  return NameThreadStacks(std::move(stacks), host_.memory());
}

v1::GetStatusResponse Engine::Status(const Caller& caller) {
  v1::GetStatusResponse status;
  FinishStatus(Call([&] { return ingest_->Report(Scope(caller), status); }), status);
  status.set_now_ns(ToNanos(Now()));
  status.set_uptime_ns((Now() - started_).count());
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

void Engine::Advise(const std::string& subject, const std::string& sentence) {
  const std::lock_guard lock(advising_);
  advice_[subject] = ValidUtf8(sentence);
}

bool Engine::any_running() const { return ingest_->context().thread.any_running(); }

int Engine::targets_ended_fd() const { return ingest_->context().thread.targets_ended_fd(); }

std::vector<std::shared_ptr<const ProcessGroup>> Engine::TakeEndedGroups() {
  return Call([&] { return ingest_->context().targets.TakeEndedGroups(); });
}

void Engine::DropCaches() { NamesPool::OfProcess()->Rest(); }

}  // namespace profd
