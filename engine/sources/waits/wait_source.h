#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <memory>

#include "collector/threads/pace.h"
#include "engine/sources/source.h"
#include "engine/sources/waits/watched_thread.h"
#include "engine/tracking/target_table.h"

namespace profd {

// All of each thread's time, running or not. An off-CPU profile is a part of these samples. It
// looks at the threads at random times, so its cost does not depend on how often they switch, and
// none of it is theirs.
class WaitSource final : public Source, private CpuSampleListener {
 public:
  WaitSource(const SourceContext& context, bool kernel_frames)
      : context_(context), unwinder_(context, kernel_frames) {}

  WaitUnwinder& unwinder() { return unwinder_; }

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_WALL || request.kind() == v1::KIND_OFF_CPU;
  }
  absl::StatusOr<Lease> Enable(const v1::FetchRequest& request, const Scope& scope,
                               Duration duration) override;
  absl::Status Configure(const v1::SetRequest& request) override;
  void DescribeSettings(v1::Settings& settings) const override {
    settings.set_off_cpu(watches_all());
  }
  Duration Poll() override;
  void Flush() override;
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;

 private:
  struct WatchedProcess {
    pid_t pid = 0;
    std::shared_ptr<const ProcDir> dir;
    absl::Status refusal;
    absl::btree_map<pid_t, std::unique_ptr<WatchedThread>> threads;
    // When the threads were last known to be all there are.
    std::optional<MonoTime> listed;
    bool has_lost_thread = false;
  };

  void OnCpuSample(Target& target, const NewSample& sample) override;

  bool watches_all() const { return std::ranges::count(scopes_, &everything_) > 0; }
  // Watches the scope's targets, present and future, until Remove. Fails if there are some, and
  // none can be read.
  absl::Status Add(const Scope& scope);
  void Remove(const Scope& scope);
  bool IsWanted(Target& target);
  void FollowTargets();
  void FollowThreads(WatchedProcess& process);
  void LookAtThreads(bool at_all, bool is_late);
  void Store(bool whole);
  void Store(const TimeSheet::Entry& entry);

  const SourceContext& context_;
  TargetTable& targets_ = context_.targets;
  Recorder& recorder_ = context_.recorder;
  const Clock& clock_ = context_.thread.clock();
  SampleLog& log_ = recorder_.NewLog();
  const bool samples_stop_threads_ = context_.sampler.Info().stops_threads;
  WaitUnwinder unwinder_;
  const Scope everything_;
  std::vector<const Scope*> scopes_;
  // Asking may be slow.
  absl::flat_hash_set<ProcessKey> unwanted_;
  absl::flat_hash_map<ProcessKey, WatchedProcess> processes_;
  WatchedThread::Entries entries_;
  Pace pace_{/*parts=*/20, clock_};
  MonoTime stored_;
};

}  // namespace profd
