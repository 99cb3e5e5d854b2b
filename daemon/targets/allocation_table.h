#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>

#include "daemon/targets/dart_objects.h"
#include "daemon/targets/tracked_heap.h"

namespace profd {

// Where the targets' allocation samples come from: heaps that are tracked, and runtimes that report
// objects by class. Owned by the ingest thread.
class AllocationTable {
 public:
  explicit AllocationTable(Recorder& recorder) : recorder_(recorder) {}

  // Drops the live blocks of any earlier tracking, whose later frees went unseen.
  void AddHeap(Target& target, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker,
               uint64_t interval);
  // Null if it has none.
  TrackedHeap* HeapOf(const Target& target);

  static bool ReportsClasses(Target& target);
  // Samples the objects of the targets that are `wanted`, at a mean of `interval` bytes apart. With
  // 0, it stops.
  void WatchClasses(uint64_t interval, std::function<bool(Target&)> wanted) {
    class_interval_ = interval;
    wants_classes_ = std::move(wanted);
  }
  // What the samples of a Dart program's objects miss. Empty for other programs.
  std::vector<std::string> NotesOnClasses(const Target& target) const;
  // Samples of objects that were dropped.
  uint64_t dropped_objects() const { return dropped_objects_; }

  // False if CatchUp would have nothing to do, unless the target uses the SDK.
  bool Concerns(const Target& target) const {
    return target.dart().is_dart() || heaps_.contains(target.facts().key);
  }
  // Records the target's allocations from before `until`. Their stacks are walked through its
  // present mappings, so this must come before those change.
  void CatchUp(Target& target, MonoTime until);
  void OnExec(const Target& previous, const Target& next);
  void OnEnd(Target& target);
  void Forget(const Target& target);
  void Clear(MonoTime now);

  // How long CatchUp may wait. Nothing wakes profd for allocations, whose rings are in the target.
  Duration LongestPause(MonoTime now) const;

 private:
  uint64_t ClassInterval(Target& target) const;
  void CatchUpClasses(Target& target, MonoTime until);
  void WatchDart(Target& target, bool on);

  Recorder& recorder_;
  absl::flat_hash_map<ProcessKey, std::unique_ptr<TrackedHeap>> heaps_;
  absl::flat_hash_map<ProcessKey, std::unique_ptr<DartObjects>> dart_objects_;
  uint64_t class_interval_ = 0;
  std::function<bool(Target&)> wants_classes_;
  uint64_t dropped_objects_ = 0;
};

}  // namespace profd
