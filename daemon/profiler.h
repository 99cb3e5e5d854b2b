#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/access/build_queue.h"
#include "daemon/fetch_window.h"
#include "daemon/heap_control.h"
#include "daemon/ingest_thread.h"
#include "daemon/options.h"
#include "proto/service.pb.h"

namespace profd {

// The calls of the API, without its transport. Each shows or changes only what its caller reaches.
// Thread-safe.
class Profiler {
 public:
  static absl::StatusOr<std::unique_ptr<Profiler>> Create(const ProfilerOptions& options);

  // If heaps are tracked and this one is refused, the process is attached all the same, and the
  // target says why.
  absl::StatusOr<v1::AttachResponse> Attach(const v1::AttachRequest& request, const Caller& caller,
                                            Ingest::Choice choice = Ingest::Choice::kPicked);
  // For a process that profd's own settings name.
  absl::StatusOr<v1::AttachResponse> AttachOwn(pid_t id,
                                               Ingest::Choice choice = Ingest::Choice::kPicked);
  // For a command that is held before its exec.
  absl::Status AttachAtLaunch(pid_t pid);
  absl::Status Detach(pid_t id, const Caller& caller);
  // Returns whether there was any target.
  bool DetachAll();
  absl::StatusOr<v1::ClearResponse> Clear(const Caller& caller);
  absl::StatusOr<v1::SetResponse> Set(const v1::SetRequest& request, const Caller& caller);
  v1::Settings Settings();
  v1::GetStatusResponse Status(const Caller& caller);
  absl::StatusOr<v1::GetStacksResponse> Stacks(const v1::GetStacksRequest& request,
                                               const Caller& caller, const FetchObserver& observer);

  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request, const Caller& caller,
                                    FetchObserver& observer);
  // Hands over one profile after another, until `send` returns false or the observer cancels.
  absl::Status Watch(const v1::WatchRequest& request, const Caller& caller, FetchObserver& observer,
                     absl::FunctionRef<bool(const v1::Profile&)> send);
  // As Fetch, but it turns nothing on.
  absl::StatusOr<v1::Profile> FetchStored(const v1::FetchRequest& request,
                                          const Caller& caller = {},
                                          const FetchObserver& observer = {});

  // While targets are attached by a pattern, a fetch must say whose heap it wants hooked.
  void set_attaches_by_pattern(bool value) { attaches_by_pattern_ = value; }
  // Adds a sentence to the status, in place of the last on that subject. "" removes it.
  void Advise(const std::string& subject, const std::string& sentence);

  IngestThread& ingest() { return ingest_; }
  // A transport takes a place before such a call, and keeps it until the answer has been sent.
  ClientQuota& fetches() { return fetches_; }
  ClientQuota& watches() { return watches_; }

 private:
  // What a call has turned on.
  struct Armed {
    // Empty if it was on already.
    std::string notice;
    // If it is set, its end turns that off again.
    std::shared_ptr<void> hold;
  };

  Profiler(std::unique_ptr<Ingest> ingest, const HeapOptions& heap_options)
      : ingest_(std::move(ingest)), heaps_(ingest_, heap_options) {}

  absl::StatusOr<v1::SetResponse> SetOwnHeaps(const v1::SetRequest& request, const Caller& caller);
  absl::StatusOr<std::vector<TargetFacts>> Pick(const Scope& scope);
  absl::Status Admit(const v1::FetchRequest& request, const Scope& scope);
  // `scope` must outlast the result.
  absl::StatusOr<Armed> Arm(const v1::FetchRequest& request, const Scope& scope);
  absl::StatusOr<Armed> ArmHeaps(const Scope& scope);
  absl::StatusOr<Armed> ArmClasses(const v1::FetchRequest& request, const Scope& scope);
  absl::StatusOr<Armed> ArmWaits(const v1::FetchRequest& request, const Scope& scope);
  absl::StatusOr<v1::Profile> AwaitAndBuild(const v1::FetchRequest& request, const Scope& scope,
                                            const FetchObserver& observer);
  absl::StatusOr<v1::Profile> Build(const v1::FetchRequest& request, TimeRange window,
                                    const Scope& scope, const FetchObserver& observer);
  absl::StatusOr<BuildQueue::Turn> AwaitTurn(const Scope& scope, const FetchObserver& observer);

  const MonoTime started_ = Now();
  IngestThread ingest_;
  HeapControl heaps_;
  std::atomic<bool> attaches_by_pattern_ = false;
  ClientQuota fetches_{kFetchLimit};
  ClientQuota watches_{kWatchLimit};
  BuildQueue builds_;
  std::mutex advising_;
  std::map<std::string, std::string> advice_;
};

}  // namespace profd
