#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <memory>

#include "collector/threads/pace.h"
#include "daemon/targets/target_table.h"
#include "daemon/targets/watched_thread.h"

namespace profd {

// Records all of each thread's time, for wall and off-CPU profiles. It looks at the threads at
// random times, so its cost does not depend on how often they switch, and none of it is theirs.
// Owned by the ingest thread.
class WaitWatcher final : public CpuSampleListener {
 public:
  // Which targets to watch, present and future.
  using Wanted = std::function<bool(Target&)>;

  WaitWatcher(TargetTable& targets, Recorder& recorder, ThreadSighter& sighter,
              bool samples_stop_threads)
      : targets_(targets),
        recorder_(recorder),
        sighter_(sighter),
        samples_stop_threads_(samples_stop_threads) {}

  // Watches those targets until the number that this returns is given to Remove. Fails if there are
  // some, and none can be read.
  absl::StatusOr<int> Add(const Wanted& wanted);
  void Remove(int number);

  // To be called after each batch of events. Returns when the next call is due, if ever.
  std::optional<MonoTime> Poll();
  // Stores all the time up to this call.
  void Flush();

  void OnCpuSample(Target& target, const NewSample& sample) override;

 private:
  struct Process {
    pid_t pid = 0;
    std::shared_ptr<const ProcDir> dir;
    absl::Status refusal;
    absl::btree_map<pid_t, std::unique_ptr<WatchedThread>> threads;
    // When the threads were last known to be all there are.
    std::optional<MonoTime> listed;
    bool has_lost_thread = false;
  };

  WatchLog& log() { return recorder_.watch_log(SampleKind::kWall); }
  bool IsWanted(Target& target);
  void FollowTargets();
  void FollowThreads(Process& process);
  void LookAtThreads(bool at_all, bool is_late);
  void Store(bool whole);

  TargetTable& targets_;
  Recorder& recorder_;
  ThreadSighter& sighter_;
  const bool samples_stop_threads_;
  absl::flat_hash_map<int, Wanted> watchers_;
  // Asking may be slow.
  absl::flat_hash_set<ProcessKey> unwanted_;
  int last_number_ = 0;
  absl::flat_hash_map<ProcessKey, Process> processes_;
  WatchedThread::Entries entries_;
  Pace pace_{/*parts=*/20};
  MonoTime stored_;
};

}  // namespace profd
