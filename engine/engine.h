#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/caller.h"
#include "engine/fetch_observer.h"
#include "engine/options.h"
#include "engine/process_group.h"
#include "proto/service.pb.h"

namespace profd {

class BuildQueue;
class Ingest;
class Scope;

// The profiler without its transports: all that the daemon sees of it. Each call shows or changes
// only what its caller reaches. Thread-safe.
class Engine {
 public:
  // `host` must outlive it.
  static absl::StatusOr<std::unique_ptr<Engine>> Create(const EngineOptions& options, Host& host);
  ~Engine();

  // If heaps are tracked and this one is refused, the process is attached all the same, and the
  // target says why.
  absl::StatusOr<v1::AttachResponse> Attach(const v1::AttachRequest& request, const Caller& caller,
                                            AttachMode mode = AttachMode::kPicked);
  // For a process that profd's own settings name.
  absl::StatusOr<v1::AttachResponse> AttachOwn(pid_t id, AttachMode mode = AttachMode::kPicked);
  absl::Status Detach(pid_t id, const Caller& caller);
  // Returns whether there was any target.
  bool DetachAll();
  // While targets are attached by a pattern, a fetch must say whose heap it wants hooked.
  void set_attaches_by_pattern(bool value);

  absl::StatusOr<v1::ClearResponse> Clear(const Caller& caller);
  absl::StatusOr<v1::SetResponse> Set(const v1::SetRequest& request, const Caller& caller);
  v1::Settings Settings();
  // Has that kind of profile sampled in all targets from now on, if no setting does that.
  absl::Status KeepWatching(const v1::FetchRequest& request);

  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request, const Caller& caller,
                                    FetchObserver& observer);
  // As Fetch, but it turns nothing on.
  absl::StatusOr<v1::Profile> FetchStored(const v1::FetchRequest& request,
                                          const Caller& caller = {},
                                          const FetchObserver& observer = {});
  // Hands over one profile after another, until `send` returns false or the observer cancels.
  absl::Status Watch(const v1::WatchRequest& request, const Caller& caller, FetchObserver& observer,
                     absl::FunctionRef<bool(const v1::Profile&)> send);
  absl::StatusOr<v1::GetStacksResponse> Stacks(const v1::GetStacksRequest& request,
                                               const Caller& caller, const FetchObserver& observer);
  // Waits for `duration`, or until every target has ended, and returns the window that passed.
  absl::StatusOr<TimeRange> Wait(Duration duration, const FetchObserver& observer);

  v1::GetStatusResponse Status(const Caller& caller);
  // Adds a sentence to the status, in place of the last on that subject. "" removes it.
  void Advise(const std::string& subject, const std::string& sentence);

  bool any_running() const;
  // An eventfd that is signalled whenever the last running target ends.
  int targets_ended_fd() const;
  // The groups whose first process has exited since the last call.
  std::vector<std::shared_ptr<const ProcessGroup>> TakeEndedGroups();
  // Gives up what was cached for fetches.
  static void DropCaches();

 private:
  Engine(const Host& host, std::unique_ptr<Ingest> ingest);

  template <typename Task>
  auto Call(Task task);
  MonoTime Now() const { return host_.clock().Now(); }
  absl::Status Admit(const v1::FetchRequest& request, const Scope& scope);
  absl::StatusOr<v1::Profile> AwaitAndBuild(const v1::FetchRequest& request, const Scope& scope,
                                            const FetchObserver& observer);
  absl::StatusOr<v1::Profile> Build(const v1::FetchRequest& request, TimeRange window,
                                    const Scope& scope, const FetchObserver& observer);
  absl::StatusOr<std::shared_ptr<void>> AwaitSlot(const Scope& scope,
                                                  const FetchObserver& observer);

  const Host& host_;
  const MonoTime started_ = Now();
  const std::unique_ptr<Ingest> ingest_;
  const std::unique_ptr<BuildQueue> builds_;
  std::mutex advising_;
  std::map<std::string, std::string> advice_;
};

}  // namespace profd
