#pragma once

#include <absl/container/flat_hash_set.h>

#include "collector/threads/blocked_thread.h"
#include "engine/record/recorder.h"
#include "engine/sources/source.h"
#include "profile/store/waits/time_sheet.h"

namespace profd {

// Reads a blocked thread and walks its stack. Owned by the ingest thread.
class WaitUnwinder {
 public:
  static constexpr size_t kFirstStackBytes = 8 * 1024;

  struct Wait {
    ThreadSnapshot snapshot;
    // As in BlockedThread.
    SchedulerCounts counts;
  };

  WaitUnwinder(const SourceContext& context, bool kernel_frames)
      : recorder_(context.recorder), clock_(context.thread.clock()), reader_(kernel_frames) {}

  // As BlockedThreadReader::Read. It raises `stack_bytes` until the stack fits.
  absl::StatusOr<std::optional<Wait>> Look(Target& target, ThreadFiles& thread,
                                           SchedulerCounts counts, size_t& stack_bytes);

 private:
  ThreadSnapshot Unwind(Target& target, ThreadFiles& files, const BlockedThread& thread);
  bool Trusts(bool is_certain, const ThreadSnapshot& seen);

  Recorder& recorder_;
  const Clock& clock_;
  BlockedThreadReader reader_;
  // Hashes of the stacks that processes were certainly blocked in.
  absl::flat_hash_set<size_t> certain_stacks_;
};

ThreadSnapshot ThreadSnapshotOf(const NewSample& sample);

}  // namespace profd
