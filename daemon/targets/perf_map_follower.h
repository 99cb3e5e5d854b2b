#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "collector/proc/proc_dir.h"
#include "symbolizer/jit/perf_map.h"

namespace profd {

// How to reach a process's files. It outlasts the process, whose last lines are read late.
struct ProcessAccess {
  // Null if the process had gone by the time that profd learnt of it.
  std::shared_ptr<const ProcDir> dir;
  std::shared_ptr<const ScopedFd> root;
  pid_t inner_pid = 0;
  uid_t user = 0;

  // Reads all but `dir` again, if the process is still there.
  void Refresh();
};

struct PerfMapReport {
  std::string path;
  uint64_t lines = 0;
  uint64_t malformed_lines = 0;
  // Why the file is not used. Empty if it is.
  std::string refusal;
};

// Waits for one program's perf map to appear, and then keeps its code timeline up to date.
// Thread-safe. Only Poll and Report can be slow.
class PerfMapFollower {
 public:
  // A file that is older than `started` was left by an earlier program.
  PerfMapFollower(ProcessAccess access, MonoTime started, std::shared_ptr<CodeTimeline> timeline);

  // For an attach, before any Poll: the lines that exist now predate every sample.
  void NoteExistingLines();
  void NoteSample(MonoTime time) { last_sample_.store(time, std::memory_order_relaxed); }
  // The next Poll is the last. If the program has ended, that takes an unfinished line too.
  void Finish(bool program_ended);

  void Poll();
  // When Poll is next worth calling. Never, while the program is idle.
  MonoTime due() const;
  bool done() const { return phase_ == Phase::kDone; }

  // Empty while nothing has been at the path.
  std::optional<PerfMapReport> Report() const;

 private:
  enum class Phase { kFollowing, kDetached, kProgramEnded, kDone };

  void OpenLocked();

  const MonoTime started_;
  const std::shared_ptr<CodeTimeline> timeline_;
  std::atomic<Phase> phase_ = Phase::kFollowing;
  std::atomic<MonoTime> last_sample_{};
  std::atomic<MonoTime> next_poll_{};

  mutable std::mutex mutex_;
  ProcessAccess access_;
  ScopedFd file_;
  PerfMapReader reader_;
  MonoTime last_growth_;
  std::optional<PerfMapReport> report_;
};

}  // namespace profd
