#pragma once

#include <memory>

#include "collector/heap/heap_tracker.h"
#include "engine/record/recorder.h"
#include "engine/sources/source.h"
#include "profile/store/live_allocations.h"

namespace profd {

// A copy of what is known of one heap, for another thread.
struct HeapView {
  HeapStatus status;
  uint64_t interval = 0;
  // Set once the live blocks are frozen.
  std::optional<MonoTime> stopped;
  // Whether a later round of tracking has taken its place.
  bool was_restarted = false;
  uint64_t live_bytes = 0;
  int64_t resident_growth_bytes = 0;

  // Empty if it was refused.
  TimeRange tracked() const;
};

// Records what a tracker reports of one process, across its execs, and keeps the blocks that are
// live. Owned by the ingest thread.
class TrackedHeap final : private HeapSink {
 public:
  // `tracker` may be the refusal, which is then all there is to report. `earlier` is the process's
  // last round of tracking, or null.
  TrackedHeap(absl::StatusOr<std::shared_ptr<HeapTracker>> tracker, uint64_t interval,
              Target& target, const SourceContext& context, SampleLog& log,
              const TrackedHeap* earlier);

  // `target` is the program that the process ran up to `until`.
  void CatchUp(Target& target, MonoTime until);
  // Takes the last events. The process has exited, or the tracker has been stopped.
  void Finish(Target& target);
  void MeasureResident(Target& target);
  // Forgets the live blocks, as if tracking began now.
  void Clear(MonoTime now);

  // Whether the agent's ring would hold a sudden burst of samples for a while.
  bool is_quiet(MonoTime now) const {
    return view_.interval >= HeapOptions().interval && now - last_sample_ > std::chrono::seconds(1);
  }

  // Null once finished.
  const std::shared_ptr<HeapTracker>& tracker() const { return tracker_; }
  const LiveAllocations& live() const { return live_; }
  HeapView View() const;
  // Of each round of tracking, in time order. The last is this one.
  std::vector<HeapView> Rounds() const;

 private:
  void OnAllocation(const HeapAllocation& allocation) override;
  void OnFree(MonoTime time, VirtualAddress address) override;

  std::shared_ptr<HeapTracker> tracker_;
  const SourceContext& context_;
  SampleLog& log_;
  // During CatchUp.
  Target* target_ = nullptr;

  LiveAllocations live_;
  // Its status is the tracker's last.
  HeapView view_;
  std::vector<HeapView> earlier_rounds_;
  // The tracker's own count starts again at each exec.
  MonoTime since_;
  MonoTime last_sample_;
  uint64_t without_room_ = 0;
  MonoTime cleared_at_;
  // The resident memory at the start, and the program that had it.
  uint64_t resident_at_start_ = 0;
  ProcessKey measured_program_;
};

}  // namespace profd
