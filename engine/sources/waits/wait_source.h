#pragma once

#include "engine/sources/source.h"
#include "engine/sources/waits/wait_watcher.h"

namespace profd {

// All of each thread's time, running or not. An off-CPU profile is a part of these samples.
class WaitSource final : public Source {
 public:
  WaitSource(const SourceContext& context, bool kernel_frames)
      : context_(context),
        log_(context.recorder.NewLog()),
        unwinder_(context, kernel_frames),
        watcher_(context, log_, unwinder_) {}

  WaitUnwinder& unwinder() { return unwinder_; }

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_WALL || request.kind() == v1::KIND_OFF_CPU;
  }
  absl::StatusOr<Lease> Enable(const v1::FetchRequest& request, const Scope& scope,
                               Duration duration) override;
  absl::Status Configure(const v1::SetRequest& request) override;
  void DescribeSettings(v1::Settings& settings) const override {
    settings.set_off_cpu(lasting_watch_.has_value());
  }
  Duration Poll() override;
  void Flush() override { watcher_.Flush(); }
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;

 private:
  const SourceContext& context_;
  SampleLog& log_;
  WaitUnwinder unwinder_;
  WaitWatcher watcher_;
  // Of every target, while the setting is on.
  std::optional<WaitWatcher::WatchId> lasting_watch_;
};

}  // namespace profd
