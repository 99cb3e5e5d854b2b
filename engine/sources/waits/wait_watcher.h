#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <memory>

#include "collector/threads/pace.h"
#include "engine/sources/source.h"
#include "engine/sources/waits/watched_thread.h"
#include "engine/tracking/target_table.h"

namespace profd {

// Records all of each thread's time, for wall and off-CPU profiles. It looks at the threads at
// random times, so its cost does not depend on how often they switch, and none of it is theirs.
// Owned by the ingest thread.
class WaitWatcher final : public CpuSampleListener {
 public:
  enum class WatchId : uint64_t {};

  WaitWatcher(const SourceContext& context, SampleLog& log, WaitUnwinder& unwinder)
      : targets_(context.targets),
        recorder_(context.recorder),
        clock_(context.thread.clock()),
        log_(log),
        unwinder_(unwinder),
        samples_stop_threads_(context.sampler.Info().stops_threads) {}

  // Watches the scope's targets, present and future, until Remove. Fails if there are some, and
  // none can be read.
  absl::StatusOr<WatchId> Add(const Scope& scope);
  void Remove(WatchId id);

  // To be called after each batch of events. Returns when the next call is due, if ever.
  std::optional<MonoTime> Poll();
  // Stores all the time up to this call.
  void Flush();

  void OnCpuSample(Target& target, const NewSample& sample) override;

 private:
  struct WatchedProcess {
    pid_t pid = 0;
    std::shared_ptr<const ProcDir> dir;
    absl::Status refusal;
    absl::btree_map<pid_t, std::unique_ptr<WatchedThread>> threads;
    // When the threads were last known to be all there are.
    std::optional<MonoTime> listed;
    bool has_lost_thread = false;
  };

  bool IsWanted(Target& target);
  void FollowTargets();
  void FollowThreads(WatchedProcess& process);
  void LookAtThreads(bool at_all, bool is_late);
  void Store(bool whole);
  void Store(const TimeSheet::Entry& entry);

  TargetTable& targets_;
  Recorder& recorder_;
  const Clock& clock_;
  SampleLog& log_;
  WaitUnwinder& unwinder_;
  const bool samples_stop_threads_;
  absl::flat_hash_map<WatchId, Scope> watchers_;
  // Asking may be slow.
  absl::flat_hash_set<ProcessKey> unwanted_;
  uint64_t watches_ = 0;
  absl::flat_hash_map<ProcessKey, WatchedProcess> processes_;
  WatchedThread::Entries entries_;
  Pace pace_{/*parts=*/20, clock_};
  MonoTime stored_;
};

}  // namespace profd
