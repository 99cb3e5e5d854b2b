#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <optional>
#include <vector>

#include "daemon/access/scope.h"
#include "daemon/capturer.h"
#include "daemon/choose_sampler.h"
#include "daemon/load_control.h"
#include "daemon/thread_watch.h"
#include "proto/service.pb.h"

namespace profd {

// The sampler, the targets and the store: all that the ingest thread owns. Every call first takes
// in the events up to that moment.
class Ingest {
 public:
  Ingest(const ProfilerOptions& options, ChosenSampler sampler);

  // The loop's work. Returns how long it may sleep if no ring wakes it, or nothing for no limit.
  std::optional<Duration> Tick();
  std::vector<int> WakeDescriptors() const;
  bool any_running() const { return targets_.any_running(); }

  struct Attached {
    TargetFacts facts;
    bool already = false;
    uint32_t descendants = 0;
  };
  // By its id, by a pattern, or as a command that is held before its exec.
  enum class Choice { kPicked, kMatched, kLaunched };
  absl::StatusOr<Attached> Attach(const v1::AttachRequest& request, Choice choice,
                                  const Caller& caller = {});
  absl::Status Detach(pid_t pid);
  void DetachAll();
  // Returns how many samples were dropped.
  uint64_t Clear();
  absl::StatusOr<v1::Settings> Set(const v1::SetRequest& request);

  void Drain();
  // Returns a time up to which every sample and loss is recorded, and checked against the
  // scheduler.
  MonoTime Sync();
  Capturer Capturing();
  std::vector<std::shared_ptr<const Series>> TakeEndedSeries() {
    return targets_.TakeEndedSeries();
  }
  // Fills in all but the daemon's own figures and the targets, which it returns with their heaps.
  Capture Report(v1::GetStatusResponse& status, const Scope& scope);
  v1::Settings Settings() const;

  // A running process, and the state of its heap's tracking.
  struct Heap {
    ProcessKey key = 0;
    pid_t pid = 0;
    pid_t root_pid = 0;
    bool is_picked = false;
    // Empty if tracking was never asked for.
    std::optional<HeapStatus::Phase> phase;
    std::shared_ptr<HeapTracker> tracker;
  };
  std::vector<Heap> Heaps();
  void AddHeap(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker, uint64_t interval);
  void FinishHeap(pid_t pid);

  // Classes are watched while Set keeps them on, or a fetch is between these two calls. The first
  // fails if no target reports any.
  absl::Status AddClassWatcher(const Scope& scope);
  void RemoveClassWatcher(const Scope& scope);

  ThreadWatch& Threads();

 private:
  // `config` has the period that was asked for.
  absl::Status Reconfigure(const SamplerConfig& config, int slowdown);
  Duration period() const;
  void KeepHouse();
  void FollowCpus();
  void RefreshTitles(MonoTime now);
  std::string BlindSpot() const;
  void TellAuditOfSampling();
  void FitStackCopy(MonoTime now);
  Duration SleepTime(MonoTime now);
  void RecordLosses(MonoTime time, uint64_t least_taken = 0);
  absl::Status CheckMayAttach(const ProcDir& dir, const Caller& caller);
  void DetachFamily(pid_t root);
  void UpdateClassWatch();

  ProfilerOptions options_;
  std::unique_ptr<Sampler> sampler_;
  std::vector<std::string> sampler_advice_;
  Recorder recorder_;
  TargetTable targets_;
  ThreadWatch threads_;
  // The families that the sampler is attached to.
  absl::flat_hash_set<pid_t> roots_;
  Account account_;
  LoadControl load_;
  // What the period in force has been multiplied by.
  int slowdown_ = 1;
  MonoTime next_housekeeping_;
  // Why some CPU is not sampled.
  absl::Status cpu_problem_;
  MonoTime next_cpu_attempt_;
  MonoTime titles_refreshed_;
  MonoTime audited_at_;
  MonoTime cleared_at_;
  MonoTime last_unrest_;
  MonoTime last_attach_;
  bool keep_classes_on_ = false;
  std::vector<const Scope*> class_watchers_;
};

}  // namespace profd
