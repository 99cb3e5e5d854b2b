#pragma once

#include <absl/container/btree_map.h>

#include <vector>

#include "base/status.h"
#include "collector/heap/hold/stub_space.h"
#include "collector/heap/hold/thread_survey.h"
#include "collector/heap/hold/tracee.h"

namespace profd {

// Postponed, for a thread that cannot be stopped now, and for any other passing cause.
absl::Status PostponedFor(const SurveyedThread& look);
absl::Status Unsettled();

// Keeps threads of a process from running until it is destroyed. A call that a stop breaks into
// goes on afterwards as if nothing had happened. For use inside RunAsTracer.
//
// Its failures are Postponed, apart from the refusal when ptrace is forbidden.
class HeldThreads {
 public:
  enum class Extent : uint8_t {
    kFirst,
    // Also the others, as far as that cannot break a wait.
    kAwake,
    kAll,
  };

  // Without `stubs`, no thread is stopped that is seen in a transfer. `may_restart` tells whether
  // the first thread's seccomp filters allow restart_syscall.
  HeldThreads(ThreadSurvey& survey, StubSpace* stubs, bool may_restart)
      : survey_(survey), stubs_(stubs), may_restart_(may_restart) {}
  HeldThreads(const HeldThreads&) = delete;
  HeldThreads& operator=(const HeldThreads&) = delete;
  ~HeldThreads();

  // Returns `first`, which is stopped with no signal waiting to be delivered.
  absl::StatusOr<Tracee> Hold(pid_t first, Extent extent);

  // Whether a thread was left alone.
  bool has_sleepers() const { return has_sleepers_; }
  // Whether one was stopped at an address in `range`.
  bool AnyIn(AddressRange range) const;

 private:
  struct Thread {
    Tracee tracee;
    // Whether it must be spared restart_syscall.
    bool confined = false;
    bool is_parent = false;
    // Empty until it has stopped.
    std::optional<PtraceStop> stop;
    VirtualAddress pc = 0;
  };

  // What one pass over the threads has come to.
  struct Pass {
    bool held_any = false;
    bool left_any = false;
    // One that was left alone is no parent, and a SIGCHLD for a held parent would wake it.
    bool left_childless = false;
  };

  absl::Status ParkSleepers(pid_t first);
  void Park(const SurveyedThread& look);
  absl::StatusOr<Pass> HoldOthers(SurveyedThread::State worst, bool parents);
  bool IsConfined(const SurveyedThread& look) const;
  absl::Status Interrupt(const SurveyedThread& look);
  // False if one is still on its way.
  bool AwaitStops(Duration timeout);
  void Repair(Thread& thread);

  ThreadSurvey& survey_;
  StubSpace* stubs_;
  bool may_restart_;
  int first_filters_ = 0;
  bool needs_all_ = false;
  absl::btree_map<pid_t, Thread> threads_;
  // In a wait, at whose end the kernel stops them.
  absl::btree_map<pid_t, Tracee> parked_;
  bool has_sleepers_ = false;
};

}  // namespace profd
