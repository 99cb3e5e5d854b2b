#pragma once

#include <atomic>

#include "engine/sources/heap/heap_control.h"
#include "engine/sources/source.h"

namespace profd {

// Calls to malloc and its kin. Once a heap is tracked it stays so, since live blocks are of use
// only over time.
class HeapSource final : public Source {
 public:
  HeapSource(const SourceContext& context, const HeapOptions& options, bool tracks_all)
      : context_(context),
        table_(context),
        control_(context.thread, table_, options),
        tracks_all_(tracks_all) {}

  // These run on the caller's thread, since they write into processes. The first two are for a
  // process that has just been attached, and track it if the setting says so.
  absl::Status OnAttach(pid_t pid, const Caller& caller);
  absl::Status OnLaunch(pid_t pid);
  // Turns tracking on or off for all that the caller reaches. Returns notes on those refused.
  absl::StatusOr<std::vector<std::string>> Switch(bool on, const Caller& caller);
  HeapControl& control() { return control_; }
  // While targets are attached by a pattern, a fetch must say whose heap it wants hooked.
  void set_attaches_by_pattern(bool value) { attaches_by_pattern_ = value; }

  // Lets another use have the target's hardware breakpoints. For the ingest thread.
  void LendBreakpoints(const Target& target, bool lends) const;

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_NATIVE_ALLOC;
  }
  absl::StatusOr<Lease> Enable(const v1::FetchRequest& request, const Scope& scope,
                               Duration duration) override;
  absl::Status Configure(const v1::SetRequest& request) override;
  void DescribeSettings(v1::Settings& settings) const override;
  Duration Poll() override { return table_.LongestPause(); }
  void KeepHouse(MonoTime now) override;
  void OnClear(MonoTime now) override { table_.Clear(now); }
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;
  void DescribeTarget(Target& target, v1::Target& out) override;

 private:
  absl::StatusOr<std::vector<TargetFacts>> Pick(const Scope& scope);

  const SourceContext& context_;
  HeapTable table_;
  HeapControl control_;
  std::atomic<bool> tracks_all_;
  std::atomic<bool> attaches_by_pattern_ = false;
};

}  // namespace profd
