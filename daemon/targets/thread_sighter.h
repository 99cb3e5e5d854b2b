#pragma once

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

  Recorder& recorder_;
  BlockedThreadReader reader_;
};

Sighting SightingOf(const NewSample& sample);

}  // namespace profd
