#pragma once

#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/thread_state.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {

// Stops a running thread just long enough to copy it, and is detached the rest of the time. It
// sends no signal and sets no option, so if profd dies the kernel lets the thread run on.
// All calls must come from one thread, which has SIGCHLD blocked.
class Tracer {
 public:
  struct Subject {
    pid_t pid = 0;
    pid_t tid = 0;
    // Whether it has a seccomp filter.
    bool confined = false;
    // Whether profd launched its process, and so needs the exit status.
    bool is_own_child = false;
  };

  struct Copy {
    MonoTime time;
    StoppedThread thread;
    // It lasts until the next call.
    ThreadState state;
  };

  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // Empty if the thread cannot be traced, has been stopped by a signal, or is slow to stop.
  std::optional<Copy> Take(const Subject& subject, size_t stack_bytes);

  // Meanwhile it lets go of the threads that were slow, as soon as they stop.
  void SleepUntil(MonoTime time);
  bool holds_any() const { return !slow_.empty(); }

 private:
  // Returns whether the thread is free again. `copy` is null if none is wanted.
  bool TryRelease(const Subject& subject, std::optional<Copy>* copy);
  void AwaitNews(MonoTime deadline);

  std::vector<uint8_t> stack_;
  // Seized, and yet to stop. Only a stopped thread can be detached.
  std::vector<Subject> slow_;
};

}  // namespace profd
