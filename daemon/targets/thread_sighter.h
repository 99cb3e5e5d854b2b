#pragma once

#include <absl/container/flat_hash_set.h>

#include "collector/threads/blocked_thread.h"
#include "daemon/targets/recorder.h"

namespace profd {

// Reads a blocked thread and walks its stack. Owned by the ingest thread.
class ThreadSighter {
 public:
  static constexpr size_t kFirstStackBytes = 8 * 1024;

  struct Wait {
    Sighting sighting;
    // As in BlockedThread.
    SchedulerCounts counts;
  };

  ThreadSighter(Recorder& recorder, bool kernel_frames)
      : recorder_(recorder), reader_(kernel_frames) {}

  // As BlockedThreadReader::Read. It raises `stack_bytes` until the stack fits.
  absl::StatusOr<std::optional<Wait>> Look(Target& target, ThreadFiles& thread,
                                           SchedulerCounts counts, size_t& stack_bytes);

 private:
  Sighting Sight(Target& target, pid_t tid, const BlockedThread& thread);
  bool Trusts(const BlockedThread& thread, const Sighting& seen);

  Recorder& recorder_;
  BlockedThreadReader reader_;
  // Hashes of the stacks that processes were certainly blocked in.
  absl::flat_hash_set<size_t> certain_stacks_;
};

Sighting SightingOf(const NewSample& sample);

}  // namespace profd
