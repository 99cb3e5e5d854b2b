#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <utility>
#include <vector>

#include "collector/ptrace/event_queue.h"
#include "collector/ptrace/process_changes.h"
#include "collector/ptrace/tracer.h"
#include "collector/sampler.h"

namespace profd {

// One process under the ptrace sampler. Only threads that are running are stopped. A thread earns a
// sample for each period of CPU time that the scheduler has counted, so late polls cost detail but
// do not distort the shares.
class PolledProcess {
 public:
  // `parent` is 0 for a process that was attached, whose past does not count. Null if it has gone.
  static std::unique_ptr<PolledProcess> Start(pid_t pid, pid_t parent, EventQueue& events);

  void Sample(Tracer& tracer, const SamplerConfig& config);
  // Now and then, looks for what samples do not show. Returns the new children.
  std::vector<pid_t> Survey(bool follow_children);

  const ProcDir& dir() const { return dir_; }
  pid_t parent() const { return parent_; }
  bool has_exited() const { return has_exited_; }
  MonoTime last_ran() const { return last_ran_; }
  // Finds out now, and not at the next survey, if its parent has waited for it.
  void NoticeIfReaped();

  // These are as of the last survey. The second is of the children that it has waited for since the
  // last call, and the third of itself and all such children.
  Duration own_time() const { return own_time_; }
  Duration TakeChildrenTime() {
    return children_time_ - std::exchange(children_time_taken_, children_time_);
  }
  Duration lifetime_cpu_time() const { return own_time_ + children_time_; }

 private:
  struct Thread {
    ThreadFiles files;
    SchedulerCounts counts;
    MonoTime last_ran;
    // CPU time that no sample stands for yet.
    Duration credit{};
    MonoTime spared_until;
    std::string name;
    uint64_t page_faults = 0;

    // Returns whether it has run since the last call, or nothing if it is gone.
    std::optional<bool> CatchUp();
  };

  PolledProcess(ProcDir dir, EventQueue& events) : dir_(std::move(dir)), events_(events) {}

  void ListThreads(bool count_their_past);
  void SampleThread(Thread& thread, Tracer& tracer, const SamplerConfig& config);
  // Returns false if the thread or its program has gone.
  bool NoticeChanges(Thread& thread, MonoTime time);
  void SurveyNow();
  void MeasureCpuTime(const ThreadStat& stat);

  const ProcDir dir_;
  EventQueue& events_;
  ProcessChanges changes_{dir_, events_};
  ThreadFiles first_thread_{dir_, dir_.pid()};
  absl::btree_map<pid_t, Thread> threads_;
  Tracer::Subject subject_{.pid = dir_.pid()};
  pid_t parent_ = 0;
  bool threads_changed_ = false;
  bool has_exited_ = false;
  uint64_t round_ = 0;
  MonoTime last_ran_ = Now();
  MonoTime surveyed_;
  Pace survey_pace_{/*parts=*/50};
  Duration own_time_{};
  Duration children_time_{};
  Duration children_time_taken_{};
};

}  // namespace profd
