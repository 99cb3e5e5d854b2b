#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <deque>
#include <memory>
#include <vector>

#include "collector/proc/cpu_clock.h"
#include "collector/sampler.h"
#include "daemon/targets/allocation_table.h"
#include "daemon/targets/exit_watch.h"
#include "daemon/targets/recorder.h"
#include "daemon/targets/refused_children.h"
#include "daemon/targets/repairs.h"
#include "daemon/targets/target.h"

namespace profd {

// The targets, followed through forks, execs and exits. Owned by the ingest thread.
class TargetTable final : public EventSink {
 public:
  TargetTable(Sampler& sampler, Recorder& recorder, const ResourceLimits& limits, bool may_inject)
      : recorder_(recorder),
        services_{sampler, may_inject, Shares(limits)},
        allocations_(recorder) {}

  // Takes in the sampler's events from before `until`.
  void Drain(MonoTime until);

  // Adds a process whose events are flowing, as the root of a family. A command that is `held`
  // before its exec is still a copy of profd, so its samples count only from then.
  absl::StatusOr<Target*> Add(ProcDir dir, bool held, bool follow_children);
  // The same for a child from before its parent was attached.
  absl::StatusOr<Target*> AddOldChild(ProcDir dir, const Target& parent);
  // Null unless it is running.
  Target* Find(pid_t pid);
  void End(pid_t pid, TargetFacts::State state, MonoTime time);

  // The processes that have exited. The caller delivers their last events, and then ends them.
  std::vector<pid_t> Exited() { return exits_.Exited(running_); }
  void EndExited(pid_t pid);
  const ExitAlarm& exit_alarm() const { return services_.exit_alarm; }

  std::vector<ProcessFamily> Families();
  // In ascending order.
  std::vector<pid_t> Members(pid_t root) const;
  AllocationTable& allocations() { return allocations_; }
  CpuAudit& audit() { return audit_; }
  const Shares& shares() const { return services_.shares; }
  // How many samples have come in, and how many of them were of no target.
  uint64_t offered() const { return offered_; }
  uint64_t untargeted() const { return untargeted_; }
  // How many children have been followed.
  uint64_t forks() const { return forks_; }
  // Whether, since the last call, a target has done anything that calls for a prompt look at it:
  // more than run the code of its files.
  bool TakeUnrest() { return std::exchange(unrest_, false); }
  bool any_running() const { return !running_.empty(); }
  // Those that are running, and not held.
  void ForEachStarted(absl::FunctionRef<void(Target&)> visit);
  // Those that have ended too, for as long as they are kept.
  void ForEach(absl::FunctionRef<void(Target&)> visit);

  // To be called after the events before `until`.
  void FinishBatch(MonoTime until);
  // Forgets all that only samples that have left the stores needed.
  void ForgetUnneeded();
  // The series whose first process has exited since the last call.
  std::vector<std::shared_ptr<const Series>> TakeEndedSeries() {
    return std::exchange(ended_series_, {});
  }

  void OnSample(const SampleEvent& sample) override;
  void OnMapping(const EventOrigin& origin, const MapsEntry& mapping) override;
  void OnFork(const EventOrigin& parent, const EventOrigin& child) override;
  void OnExec(const EventOrigin& origin, std::string_view name) override;
  void OnThreadName(const EventOrigin& origin, std::string_view name) override;
  void OnThreadExit(const EventOrigin& origin) override;
  void OnEventsMissed() override;
  void Settle() override { recorder_.Settle(); }

 private:
  // Null if the event is not a running target's. Otherwise the samples before it are stored first.
  Target* For(const EventOrigin& origin);
  // A process `is_new` if it was forked while its family was sampled.
  absl::StatusOr<Target*> AddRunning(ProcDir dir, std::shared_ptr<Share> share,
                                     const Target* parent, bool is_new);
  // Follows a process whose fork was not seen, if it can be afforded.
  Target* Adopt(ProcDir dir);
  void AdoptChildren(Target& parent);
  // Looks for an exit and for children whose events may have been missed.
  void Recheck(Target& target, bool was_read);
  void Forget(const Target& target);

  Recorder& recorder_;
  TargetServices services_;
  AllocationTable allocations_;
  CpuAudit audit_{ProcessCpuTime};
  // For adopted processes whose parent has gone.
  const std::shared_ptr<Share> orphans_ = services_.shares.Create();
  TargetsByPid running_;
  std::vector<std::unique_ptr<Target>> ended_;
  std::vector<std::shared_ptr<const Series>> ended_series_;
  absl::flat_hash_set<pid_t> held_;
  ExitWatch exits_;
  Repairs repairs_;
  RefusedChildren refused_{services_.sampler};
  // A thread is sampled for a moment after its exit event, so it is forgotten late.
  std::deque<EventOrigin> exited_threads_;
  // How far the last two drains went, the earlier first.
  std::array<MonoTime, 2> drained_until_{};
  uint64_t offered_ = 0;
  uint64_t untargeted_ = 0;
  uint64_t forks_ = 0;
  // Whether any family has ever had its children followed.
  bool follows_any_ = false;
  bool active_ = false;
  // Since the last batch.
  bool has_any_ended_ = false;
  bool unrest_ = false;
};

}  // namespace profd
