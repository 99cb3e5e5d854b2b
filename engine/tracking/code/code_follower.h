#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/time_budget.h"
#include "engine/tracking/code/jitdump_source.h"
#include "engine/tracking/code/perf_map_source.h"

namespace profd {

struct CodeReport {
  // Each is empty while there has been no such file.
  std::optional<CodeFileReport> perf_map;
  // On all its jitdumps together.
  std::optional<CodeFileReport> jitdump;
};

// Keeps one program's code timeline up to date from the files that its runtimes write: its perf
// map, and each of its jitdumps.
// It works in short steps, and rests if those add up to more than a share of the time. While it is
// behind, the timeline names no sample that the unread part could speak of.
// Thread-safe. The calls that start with Note, and Finish, never wait for the others.
class CodeFollower {
 public:
  // Enough to read some millions of lines.
  static constexpr Duration kUsualBurst = std::chrono::seconds(2);

  // The program began at `started`. Steps may add up to `burst` before the first rest.
  CodeFollower(ProcessAccess access, MonoTime started, std::shared_ptr<CodeTimeline> timeline,
               Duration burst = kUsualBurst);

  // For an attach, before any Poll: the lines that exist now predate every sample.
  void NoteExistingLines();
  // `entry` maps a jitdump, which may be known already. For one thread at a time.
  void NoteJitDump(const MapsEntry& entry, const ProcessAccess& access, bool is_old);
  // The program has generated code or a known runtime. Until then, only CatchUp looks for files.
  void NoteMayPublish() { may_publish_ = true; }
  void NoteSample(MonoTime time) { last_sample_.store(time, std::memory_order_relaxed); }
  // Its watches saw no write before this time, apart from those that NoteChange has been told of.
  void NoteQuietUntil(MonoTime time);
  // One of its files has been written to, after `quiet_until`.
  void NoteChange(MonoTime quiet_until = {});
  // It is done once it has caught up. If the program has ended, that takes an unfinished line too.
  void Finish(bool program_ended);

  // `watch` is given each newly opened file, and returns whether it will call NoteChange for it.
  void Poll(absl::FunctionRef<bool(const TargetFile&)> watch);
  // When Poll is next worth calling. Never, while the program is idle.
  MonoTime due() const;
  bool done() const { return phase_ == Phase::kDone; }
  // Whether its last step was long, or left work for the next.
  bool is_costly() const { return is_costly_; }
  // The less time it has taken of late, the earlier this is. It rests until then.
  MonoTime rested_at() const { return time_.paid_until(); }

  struct Progress {
    Duration cost{};
    bool needs_another_step = false;
  };
  // Takes one step at once, for a fetch. After `is_late`, it hardly waits for a stall.
  Progress Hurry(bool is_late);

  CodeReport Report() const;

 private:
  enum class Phase { kFollowing, kDetached, kProgramEnded, kDone };
  static constexpr size_t kMaxJitDumps = 8;

  std::span<const std::unique_ptr<JitDumpSource>> jitdumps() const {
    return std::span(jitdumps_).first(jitdump_count_);
  }

  // Returns what the step cost, in CPU time and stalls.
  Duration StepLocked(Duration timeout, absl::FunctionRef<void()> work);
  void ReadLocked(bool urgent);
  bool ReadPerfMapLocked(Phase phase, bool urgent);
  void CloseLocked();
  void WatchLocked(absl::FunctionRef<bool(const TargetFile&)> watch);
  Duration IntervalLocked() const;
  Duration IntervalWhileAbsent() const;

  const IoKey io_key_;
  const Duration burst_;
  const MonoTime started_;

  const MonoTime created_ = Now();
  const std::shared_ptr<CodeTimeline> timeline_;
  std::atomic<Phase> phase_ = Phase::kFollowing;
  std::atomic<MonoTime> last_sample_{};
  std::atomic<MonoTime> next_poll_{};
  TimeBudget time_;
  std::atomic<bool> urged_ = false;
  // The first that was noted since the perf map was last read. MonoTime::max() if none was.
  std::atomic<MonoTime> quiet_until_ = MonoTime::max();
  std::atomic<bool> is_behind_ = false;
  // It is behind, and its last step got nowhere.
  std::atomic<bool> is_stuck_ = false;
  std::atomic<bool> is_costly_ = false;
  std::atomic<bool> may_publish_ = false;
  // NoteJitDump sets each before it counts it. Reading the files takes `mutex_`.
  std::array<std::unique_ptr<JitDumpSource>, kMaxJitDumps> jitdumps_;
  std::atomic<size_t> jitdump_count_ = 0;
  std::atomic<bool> has_too_many_jitdumps_ = false;

  mutable FairMutex mutex_;
  ProcessAccess access_;
  PerfMapSource perf_map_;
  MonoTime last_growth_;
  // The start of the last step that left nothing unread.
  MonoTime caught_up_at_;
  MonoTime next_map_search_;
  // The inode of the perf map that was last offered for watching.
  ino_t offered_perf_map_ = 0;
  bool watches_perf_map_ = false;
  size_t offered_jitdumps_ = 0;
  bool watches_all_jitdumps_ = true;
};

}  // namespace profd
