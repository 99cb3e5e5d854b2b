#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <deque>
#include <memory>
#include <vector>

#include "collector/sampler.h"
#include "engine/record/recorder.h"
#include "engine/tracking/exit_watch.h"
#include "engine/tracking/repairs.h"
#include "engine/tracking/target.h"
#include "engine/tracking/target_observer.h"

namespace profd {

// The targets, followed through forks, execs and exits. Owned by the ingest thread.
class TargetTable final : public EventSink {
 public:
  TargetTable(const Host& host, Sampler& sampler, Recorder& recorder)
      : recorder_(recorder), services_{host, sampler} {}

  // It must last until the last call here.
  void AddObserver(TargetObserver& observer) { observers_.push_back(&observer); }

  // Takes in all events up to the present, and ends the targets that have exited.
  void Update();
  // Takes in the sampler's events from before `until`, and no more than that.
  void Drain(MonoTime until);

  // Adds a process whose events are flowing, as the root of a family. A command that is `held`
  // before its exec is still a copy of profd, so its samples count only from then.
  absl::StatusOr<Target*> Add(const std::shared_ptr<const Process>& process, bool held,
                              bool follow_children);
  // The same for a child from before its parent was attached.
  absl::StatusOr<Target*> AddOldChild(const std::shared_ptr<const Process>& process,
                                      const Target& parent);
  // Null unless it is running.
  Target* Find(pid_t pid);
  void End(pid_t pid, TargetFacts::State state, MonoTime time);

  const Host& host() const { return services_.host; }
  const ExitAlarm& exit_alarm() const { return services_.exit_alarm; }

  std::vector<ProcessFamily> OpenFamilies();
  // In ascending order.
  std::vector<pid_t> Members(pid_t root) const;

  CpuAudit& audit() { return audit_; }
  const QuotaTable& quotas() const { return services_.quotas; }
  // How many samples have come in, and how many of them were of no target.
  uint64_t offered() const { return offered_; }
  uint64_t untargeted() const { return untargeted_; }
  // How many children have been followed.
  uint64_t forks() const { return forks_; }
  // When a target last did anything that calls for a prompt look at it, which is anything but run
  // the code of its files.
  MonoTime last_change() const { return last_change_; }
  bool any_running() const { return !running_.empty(); }
  // Those that are running, and not held.
  void ForEachStarted(absl::FunctionRef<void(Target&)> visit);
  // Those that have ended too, for as long as they are kept.
  void ForEach(absl::FunctionRef<void(Target&)> visit);
  bool is_held(const Target& target) const { return held_.contains(target.facts().pid); }

  // To be called after the events before `until`.
  void FinishBatch(MonoTime until);
  // Forgets all that only samples that have left the stores needed.
  void ForgetUnneeded();
  // The group whose first process has exited since the last call.
  std::vector<std::shared_ptr<const ProcessGroup>> TakeEndedGroups() {
    return std::exchange(ended_groups_, {});
  }

  void OnSample(const SampleEvent& sample) override;
  void OnMapping(const EventOrigin& origin, const MapsEntry& mapping) override;
  void OnFork(const EventOrigin& parent, const EventOrigin& child) override;
  void OnExec(const EventOrigin& origin, std::string_view name) override;
  void OnThreadName(const EventOrigin& origin, std::string_view name) override;
  void OnThreadExit(const EventOrigin& origin) override;
  void OnEventsMissed() override;
  void Flush() override { recorder_.Flush(); }

 private:
  // Null if the event is not a running target's. Otherwise the samples before it are stored first.
  Target* For(const EventOrigin& origin);
  // A process `is_new` if it was forked while its family was sampled.
  absl::StatusOr<Target*> AddRunning(const std::shared_ptr<const Process>& process,
                                     std::shared_ptr<Quota> quota, const Target* parent,
                                     bool is_new);
  // Follows a process whose fork was not seen, if it can be afforded.
  Target* Adopt(const std::shared_ptr<const Process>& process);
  void AdoptChildren(Target& parent);
  void Refuse(pid_t pid, std::shared_ptr<Quota> quota);
  // Refuses `child` if `parent` was refused, and returns whether it was.
  bool InheritRefusal(pid_t parent, pid_t child);
  // Looks for an exit and for children whose events may have been missed.
  void Recheck(Target& target, bool was_read);
  void CatchUp(Target& target, MonoTime until);
  bool IsWorthKeeping(const TargetFacts& facts) const;
  void Forget(const Target& target);

  Recorder& recorder_;
  TargetServices services_;
  const Clock& clock_ = services_.clock;
  ThreadChecker thread_;
  std::vector<TargetObserver*> observers_;
  CpuAudit audit_{[this](pid_t pid) { return services_.host.CpuTimeOf(pid); }};
  // For adopted processes whose parent has gone.
  const std::shared_ptr<Quota> orphans_ = services_.quotas.Create();
  TargetsByPid running_;
  std::vector<std::unique_ptr<Target>> ended_;
  std::vector<std::shared_ptr<const ProcessGroup>> ended_groups_;
  absl::flat_hash_set<pid_t> held_;
  ExitWatch exits_{clock_};
  Repairs repairs_{clock_};
  // The children that there was no room to follow. The kernel still samples them, and each sample
  // counts as a loss of the quota that was full.
  absl::flat_hash_map<pid_t, std::shared_ptr<Quota>> refused_;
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
  bool needs_fast_polling_ = false;
  MonoTime last_change_;
};

}  // namespace profd
