#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <optional>
#include <vector>

#include "engine/sources/waits/wait_unwinder.h"
#include "engine/tracking/target_table.h"

namespace profd {

// Finds the stack of every thread of some targets, and stops none: a blocked thread is read from
// outside, and a running one gives its next CPU sample. Owned by the ingest thread.
class ThreadCensus final : public CpuSampleListener {
 public:
  struct Thread {
    std::string name;
    // The letter that /proc gives it.
    char state = 'R';
    std::optional<ThreadSnapshot> seen;
    bool is_final = false;
  };

  struct Member {
    TargetFacts facts;
    std::shared_ptr<const ProcDir> dir;
    // Why its blocked threads cannot be read, if so.
    absl::Status refusal;
    absl::btree_map<pid_t, Thread> threads;
  };

  ThreadCensus(const SourceContext& context, const Scope& scope, WaitUnwinder& unwinder);
  ThreadCensus(const ThreadCensus&) = delete;
  ThreadCensus& operator=(const ThreadCensus&) = delete;
  ~ThreadCensus() override { recorder_.RemoveListener(*this); }

  enum class Progress { kUnreadThreads, kAwaitingSamples, kDone };
  // Works for a few milliseconds at most, so that the rings are drained in between.
  Progress Advance();

  const absl::btree_map<pid_t, Member>& processes() const { return processes_; }

  void OnCpuSample(Target& target, const NewSample& sample) override;

 private:
  void Look(const Member& process, pid_t tid, Thread& thread);

  TargetTable& targets_;
  Recorder& recorder_;
  WaitUnwinder& unwinder_;
  const Clock& clock_;
  const MonoTime started_ = clock_.Now();
  absl::btree_map<pid_t, Member> processes_;
  // The process and the thread that were looked at last, if Advance ran out of time.
  std::pair<pid_t, pid_t> resume_after_;
};

}  // namespace profd
