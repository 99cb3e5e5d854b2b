#pragma once

#include <vector>

#include "engine/sources/heap/heap_source.h"
#include "engine/sources/source.h"

namespace profd {

// The objects that a runtime allocates, by class: through the SDK, or through the runtime's own
// ObjectSampler.
class ObjectSource final : public Source, private TargetObserver {
 public:
  // It shares the interval and the breakpoints with `heaps`.
  ObjectSource(const SourceContext& context, HeapSource& heaps)
      : context_(context), heaps_(heaps), log_(context.recorder.NewLog()) {
    context.targets.AddObserver(*this);
  }

  bool Serves(const v1::FetchRequest& request) const override {
    return request.kind() == v1::KIND_CLASS_ALLOC;
  }
  absl::StatusOr<Lease> Enable(const v1::FetchRequest& request, const Scope& scope,
                               Duration duration) override;
  absl::Status KeepOn(const v1::FetchRequest& request) override;
  absl::Status Configure(const v1::SetRequest& request) override;
  void DescribeSettings(v1::Settings& settings) const override {
    settings.set_class_alloc(watches_all_);
  }
  Duration Poll() override;
  void OnClear(MonoTime /*now*/) override { dropped_ = 0; }
  Plan PlanCapture(const v1::FetchRequest& request) override;
  absl::Status Complete(const v1::FetchRequest& request, const Selection& selection,
                        Capture& capture) override;

 private:
  void OnEnd(Target& target) override;
  void CatchUp(Target& target, MonoTime until) override;
  bool NeedsCatchUp(Target& target) const override { return target.runtime().objects() != nullptr; }

  bool IsWanted(Target& target) const;
  void DrainSdk(Target& target, MonoTime until, bool is_wanted);
  void PollRuntime(Target& target, bool is_wanted);

  const SourceContext& context_;
  HeapSource& heaps_;
  SampleLog& log_;
  bool watches_all_ = false;
  // Of the fetches that are under way.
  std::vector<const Scope*> scopes_;
  // Samples that the SDK had no room for.
  uint64_t dropped_ = 0;
};

}  // namespace profd
