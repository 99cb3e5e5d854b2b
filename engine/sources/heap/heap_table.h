#pragma once

#include <absl/container/flat_hash_map.h>

#include "engine/sources/heap/tracked_heap.h"

namespace profd {

// The heaps that are tracked, or have been. Owned by the ingest thread.
class HeapTable final : public TargetObserver {
 public:
  // A running process, and the state of its heap's tracking.
  struct Entry {
    ProcessKey key{};
    pid_t pid = 0;
    pid_t root_pid = 0;
    bool is_picked = false;
    // Empty if tracking was never asked for.
    std::optional<HeapStatus::Phase> phase;
    std::shared_ptr<HeapTracker> tracker;
  };

  explicit HeapTable(const SourceContext& context)
      : context_(context), log_(context.recorder.NewLog()) {
    context.targets.AddObserver(*this);
  }

  std::vector<Entry> List();
  // Drops the live blocks of any earlier tracking, whose later frees went unseen.
  void Add(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker, uint64_t interval);
  // Its tracker has been stopped.
  void Finish(pid_t pid);
  // Null if it has none.
  TrackedHeap* Find(const Target& target) const;
  void Clear(MonoTime now);
  // How long the agents' rings may be left alone. They are in the targets, and wake nobody.
  Duration LongestPause() const;
  const SampleLog& log() const { return log_; }

  void OnExec(const Target& previous, Target& next) override;
  void OnEnd(Target& target) override;
  void OnForget(const Target& target) override { heaps_.erase(target.facts().key); }
  void CatchUp(Target& target, MonoTime until) override;
  bool NeedsCatchUp(Target& target) const override { return Find(target) != nullptr; }
  // Live blocks never age out.
  bool KeepsOldStacks(const Target& target) const override { return Find(target) != nullptr; }

 private:
  const SourceContext& context_;
  SampleLog& log_;
  absl::flat_hash_map<ProcessKey, std::unique_ptr<TrackedHeap>> heaps_;
};

}  // namespace profd
