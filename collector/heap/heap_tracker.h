#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>

#include "base/clock.h"
#include "base/status.h"
#include "collector/heap/heap_events.h"

namespace profd {

// Samples the native allocations of one process, across its execs. A forked child is not included,
// and may have a tracker of its own. If profd dies at any point, the target runs on and the next
// tracker takes over.
//
// One thread at a time may call Drain. Any thread may call the rest.
class HeapTracker {
 public:
  // Hooks a running process, or refuses before anything is written. Takes a few milliseconds, and
  // up to two seconds if the process is still loading or its threads are hard to hold. It gives up
  // after ten if the process stalls it. If the process would notice a stop just now, the hooks are
  // placed as soon as it would not, and status() says so meanwhile.
  static absl::StatusOr<std::unique_ptr<HeapTracker>> Start(pid_t pid, const HeapOptions& options);

  // Tracks from the first allocation. `pid` is a child that waits before it execs the command.
  // Release it once this has returned. A refusal comes later, through status(), and the command
  // runs regardless.
  static absl::StatusOr<std::unique_ptr<HeapTracker>> StartAtLaunch(pid_t pid,
                                                                    const HeapOptions& options);

  ~HeapTracker() { Stop(); }

  // Delivers the events up to `until`, and waits for the target for a quarter of a second in all.
  // Call it every 10 to 20 ms, or every 100 while there are no events and the interval is not
  // small. Call it once more after Stop or the target's exit.
  void Drain(MonoTime until, HeapSink& sink);

  // A tracker has no thread, and does not watch the process. Call this when that may have made an
  // exec, or have exited. It does not wait.
  void Refresh();

  // While they are lent to another use, stacks have one page at most. For the thread that drains.
  void LendBreakpoints(bool lends);

  HeapStatus status() const;

  // Restores the allocator's instructions. If the process stalls that for five seconds, this
  // returns, and they are restored whenever it can be done.
  void Stop();

 private:
  class Tracker;

  explicit HeapTracker(std::shared_ptr<Tracker> tracker) : tracker_(std::move(tracker)) {}

  // Shared with the threads that the target may stall.
  const std::shared_ptr<Tracker> tracker_;
  std::once_flag stopped_;
};

}  // namespace profd
