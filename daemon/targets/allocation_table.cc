#include "daemon/targets/allocation_table.h"

#include <algorithm>

namespace profd {

void AllocationTable::AddHeap(Target& target, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker,
                              uint64_t interval) {
  std::unique_ptr<TrackedHeap>& heap = heaps_[target.facts().key];
  heap = std::make_unique<TrackedHeap>(std::move(tracker), interval, target, recorder_, heap.get());
}

TrackedHeap* AllocationTable::HeapOf(const Target& target) {
  const auto heap = heaps_.find(target.facts().key);
  return heap == heaps_.end() ? nullptr : heap->second.get();
}

bool AllocationTable::ReportsClasses(Target& target) {
  return target.sdk() != nullptr ||
         (target.dart().is_dart() && target.facts().state == TargetFacts::State::kRunning);
}

std::vector<std::string> AllocationTable::NotesOnClasses(const Target& target) const {
  const auto objects = dart_objects_.find(target.facts().key);
  return objects == dart_objects_.end() ? std::vector<std::string>() : objects->second->notes();
}

void AllocationTable::WatchDart(Target& target, bool on) {
  if (!target.dart().is_dart()) return;
  std::unique_ptr<DartObjects>& objects = dart_objects_[target.facts().key];
  if (objects == nullptr) objects = std::make_unique<DartObjects>(target, recorder_);
  if (!on) objects->Stop();
  // Dart's stubs may need all four.
  if (const TrackedHeap* heap = HeapOf(target); heap != nullptr && heap->tracker() != nullptr) {
    heap->tracker()->LendBreakpoints(on);
  }
  if (on) objects->Poll();
}

void AllocationTable::CatchUp(Target& target, MonoTime until) {
  if (TrackedHeap* heap = HeapOf(target)) heap->CatchUp(target, until);
  const bool watches_classes = ClassInterval(target) != 0;
  WatchLog& log = recorder_.watch_log(SampleKind::kClassAlloc);
  if (watches_classes) log.Begin(target.facts().key, Now());
  CatchUpClasses(target, until);
  WatchDart(target, watches_classes);
  if (!watches_classes) log.End(target.facts().key, Now());
}

uint64_t AllocationTable::ClassInterval(Target& target) const {
  const bool on = class_interval_ != 0 && ReportsClasses(target) && wants_classes_(target);
  return on ? class_interval_ : 0;
}

void AllocationTable::CatchUpClasses(Target& target, MonoTime until) {
  SdkFollower* sdk = target.sdk();
  if (sdk == nullptr) return;
  sdk->DrainObjects(until, ClassInterval(target), [&](const ClassAllocation& object) {
    const std::optional<pid_t> tid = sdk->ThreadOf(object);
    SampleContext context = tid ? target.ContextOf(*tid) : target.ContextOfUnknownThread();
    context.period = {};
    sdk->Describe(object, context);
    dropped_objects_ += object.dropped_samples;
    recorder_.Record(target, {.kind = SampleKind::kClassAlloc,
                              .context = context,
                              .time = object.time,
                              .state = object.dropped_samples == 0 ? &object.state : nullptr,
                              .allocation = {object.bytes, object.objects}});
  });
}

void AllocationTable::OnExec(const Target& previous, const Target& next) {
  auto heap = heaps_.extract(previous.facts().key);
  if (heap.empty()) return;
  if (const std::shared_ptr<HeapTracker>& tracker = heap.mapped()->tracker()) tracker->Refresh();
  heaps_[next.facts().key] = std::move(heap.mapped());
}

void AllocationTable::OnEnd(Target& target) {
  CatchUpClasses(target, Now());
  WatchDart(target, false);
  if (TrackedHeap* heap = HeapOf(target)) heap->Finish(target);
}

void AllocationTable::Forget(const Target& target) {
  heaps_.erase(target.facts().key);
  dart_objects_.erase(target.facts().key);
}

void AllocationTable::Clear(MonoTime now) {
  for (const auto& [key, heap] : heaps_) heap->Clear(now);
  dropped_objects_ = 0;
}

Duration AllocationTable::LongestPause(MonoTime now) const {
  constexpr Duration kWhileBusy = std::chrono::milliseconds(15);
  constexpr Duration kWhileQuiet = std::chrono::milliseconds(100);
  if (class_interval_ != 0) return kWhileBusy;
  Duration pause = Duration::max();
  for (const auto& [key, heap] : heaps_) {
    if (heap->tracker() == nullptr) continue;
    if (!heap->is_quiet(now)) return kWhileBusy;
    pause = kWhileQuiet;
  }
  return pause;
}

}  // namespace profd
