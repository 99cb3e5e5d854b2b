#pragma once

#include <optional>
#include <vector>

#include "daemon/targets/thread_sighter.h"
#include "profile/store/time_sheet.h"

namespace profd {

// One thread whose waits are being watched. Owned by the ingest thread.
class WatchedThread {
 public:
  // Every entry that is added here has a sighting.
  using Entries = std::vector<TimeSheet::Entry>;

  // `began_after` is the last time at which it was not yet there, if there is one.
  WatchedThread(const ProcDir& process, pid_t tid, std::optional<MonoTime> began_after)
      : files_(process, tid), began_after_(began_after) {}

  // A thread that has long been asleep is looked at less often.
  bool is_due(MonoTime now) const;
  // Returns false, once, if the thread has gone.
  bool Look(Target& target, ThreadSighter& sighter, Entries& entries);
  void AddCpuSample(TimeSheet::Seen sample, Entries& entries);

  // As TimeSheet::Close.
  void Close(bool whole, Entries& entries);
  // It has gone since the last look.
  void End(Entries& entries);

  // For a sample that no counts cover.
  static TimeSheet::Entry AtFaceValue(TimeSheet::Seen sample);

 private:
  void Begin(Target& target, MonoTime now, Entries& entries);
  TimeSheet::Counted TakeCounts();

  ThreadFiles files_;
  std::optional<MonoTime> began_after_;
  // Empty before the first look, and after the end.
  std::optional<TimeSheet> sheet_;
  bool has_ended_ = false;
  // Stands in for the stacks that were not seen.
  TimeSheet::Seen unseen_;
  // As of the last look.
  TimeSheet::Seen wait_;
  SchedulerCounts counts_;
  MonoTime last_ran_;
  size_t stack_bytes_ = ThreadSighter::kFirstStackBytes;
  int retakes_left_ = 0;
  // As of the last Close.
  SchedulerCounts closed_counts_;
  ProcStatus closed_status_;
};

}  // namespace profd
