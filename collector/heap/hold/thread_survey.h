#pragma once

#include <absl/container/flat_hash_map.h>

#include <ctime>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "collector/proc/proc_dir.h"
#include "collector/threads/thread_files.h"

namespace profd {

struct SurveyedThread {
  // From the best thread to stop to the worst.
  enum State : uint8_t {
    kResumes,
    kRunning,
    kRepairable,
    // Its wait would start over, but began only a moment ago.
    kJustBlocked,
    // It would notice a stop, or would not come to one soon.
    kOutOfReach,
    kTraced,
  };

  pid_t tid = 0;
  State state = kOutOfReach;
  bool needs_restart_call = false;
  bool is_in_transfer = false;
  // How many seccomp filters it has. Before Linux 5.9, 1 stands for any number.
  int filters = 0;
  bool is_in_strict_mode = false;
  // As far as the survey has seen.
  bool had_child = false;
  // Set by LookAtAll, if that is a reason to wait for another thread.
  bool may_fork = false;

  bool can_be_stopped() const { return state < kOutOfReach; }
};

// Tells from /proc which threads can be stopped without their noticing. It disturbs none.
class ThreadSurvey {
 public:
  explicit ThreadSurvey(ProcDir process);

  const ProcDir& process() const { return process_; }

  // Empty if it has ended.
  std::optional<SurveyedThread> LookAt(pid_t tid);
  // The best to stop comes first. For a second, that is none whose child could wake another.
  std::vector<SurveyedThread> LookAtAll();

  // The kernel does not drop an ignored signal to a thread that is traced, and wakes another for
  // it. This tells whether LookAtAll has found that a SIGCHLD could so break a wait.
  bool minds_children() const { return minds_children_; }
  // Whether the last LookAtAll found a wait that any such signal could break.
  bool has_fragile_waits() const { return has_fragile_waits_; }

  // Whether any thread has run since the last call, or since this was made. That takes a fraction
  // of a microsecond, and cannot be stalled. If one has, LookAtAll must come before the next call.
  bool HasRun();

  // How long ago a wait may have begun, and count as just blocked: 2 ms, or a 500th of the time
  // that this has been looking, up to 20 ms. To catch one, look twice as often.
  Duration tolerance() const;

 private:
  struct Seen {
    uint64_t switches = 0;
    MonoTime at;
    MonoTime blocked_after;
    bool is_asleep = false;
    bool had_child = false;
  };

  bool CouldBeWokenByChild(const std::vector<SurveyedThread>& looks) const;

  ProcDir process_;
  bool minds_children_ = false;
  bool has_fragile_waits_ = false;
  MonoTime since_ = Now();
  absl::flat_hash_map<pid_t, Seen> seen_;
  clockid_t cpu_clock_ = 0;
  Duration cpu_time_{-1};
  MonoTime quiet_at_;
};

}  // namespace profd
