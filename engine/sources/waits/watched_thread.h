#pragma once

#include <optional>
#include <vector>

#include "collector/threads/stolen_time.h"
#include "engine/sources/waits/wait_unwinder.h"
#include "profile/store/waits/time_sheet.h"

namespace profd {

// One thread whose waits are being watched. Owned by the ingest thread.
class WatchedThread {
 public:
  // Every entry that is added here has a snapshot.
  using Entries = std::vector<TimeSheet::Entry>;

  // `began_after` is the last time at which it was not yet there, if there is one.
  WatchedThread(const ProcDir& process, pid_t tid, std::optional<MonoTime> began_after,
                bool samples_stop_it, const Clock& clock)
      : clock_(clock),
        files_(process, tid),
        began_after_(began_after),
        samples_stop_it_(samples_stop_it) {}

  // A thread that has long been asleep is looked at less often.
  bool is_due(MonoTime now) const;
  // Returns false, once, if the thread has gone. `is_late` is as in TimeSheet::AddLook.
  bool Look(Target& target, WaitUnwinder& unwinder, bool is_late, Entries& entries);
  void AddCpuSample(TimeSheet::Seen sample, Entries& entries);

  // As TimeSheet::Close. Without `host`, no time counts as stolen.
  void Close(bool whole, const std::optional<HostTimes>& host, Entries& entries);
  // It has gone since the last look.
  void End(Entries& entries);

  // For a sample that no counts cover.
  static TimeSheet::Entry AtFaceValue(TimeSheet::Seen sample);

 private:
  void Begin(Target& target, MonoTime now, Entries& entries);
  TimeSheet::Counted TakeCounts();
  void NotePlace(const ThreadSnapshot& wait);

  const Clock& clock_;
  ThreadFiles files_;
  std::optional<MonoTime> began_after_;
  const bool samples_stop_it_;
  // Empty before the first look, and after the end.
  std::optional<TimeSheet> sheet_;
  bool has_ended_ = false;
  // Stands in for the stacks that were not seen.
  TimeSheet::Seen unseen_;
  // As of the last look.
  TimeSheet::Seen wait_;
  SchedulerCounts counts_;
  MonoTime last_ran_;
  size_t stack_bytes_ = WaitUnwinder::kFirstStackBytes;
  int retakes_left_ = 0;
  // A hash of the user stack of its last wait, and when that was last a different one.
  std::optional<size_t> place_;
  std::optional<MonoTime> changed_place_;
  // As of the last Close.
  std::optional<HostTimes> closed_host_;
  SchedulerCounts closed_counts_;
  ProcStatus closed_status_;
};

}  // namespace profd
