#include "engine/sources/heap/heap_table.h"

namespace profd {

std::vector<HeapTable::Entry> HeapTable::List() {
  std::vector<Entry> entries;
  context_.targets.ForEach([&](Target& target) {
    const TargetFacts& facts = target.facts();
    if (!facts.is_running()) return;
    Entry& entry =
        entries.emplace_back(Entry{facts.key, facts.pid, facts.root_pid, facts.is_picked});
    if (const TrackedHeap* heap = Find(target)) {
      entry.phase = heap->View().status.phase;
      entry.tracker = heap->tracker();
    }
  });
  return entries;
}

void HeapTable::Add(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker,
                    uint64_t interval) {
  Target* target = context_.targets.Find(pid);
  if (target == nullptr) return;
  std::unique_ptr<TrackedHeap>& heap = heaps_[target->facts().key];
  heap = std::make_unique<TrackedHeap>(std::move(tracker), interval, *target, context_, log_,
                                       heap.get());
}

void HeapTable::Finish(pid_t pid) {
  if (Target* target = context_.targets.Find(pid)) OnEnd(*target);
}

TrackedHeap* HeapTable::Find(const Target& target) const {
  const auto heap = heaps_.find(target.facts().key);
  return heap == heaps_.end() ? nullptr : heap->second.get();
}

void HeapTable::Clear(MonoTime now) {
  for (const auto& [key, heap] : heaps_) heap->Clear(now);
}

Duration HeapTable::LongestPause() const {
  constexpr Duration kWhileBusy = std::chrono::milliseconds(15);
  constexpr Duration kWhileQuiet = std::chrono::milliseconds(100);
  const MonoTime now = context_.Now();
  Duration pause = Duration::max();
  for (const auto& [key, heap] : heaps_) {
    if (heap->tracker() == nullptr) continue;
    if (!heap->is_quiet(now)) return kWhileBusy;
    pause = kWhileQuiet;
  }
  return pause;
}

void HeapTable::OnExec(const Target& previous, Target& next) {
  auto heap = heaps_.extract(previous.facts().key);
  if (heap.empty()) return;
  if (const std::shared_ptr<HeapTracker>& tracker = heap.mapped()->tracker()) tracker->Refresh();
  heaps_[next.facts().key] = std::move(heap.mapped());
}

void HeapTable::OnEnd(Target& target) {
  if (TrackedHeap* heap = Find(target)) heap->Finish(target);
}

void HeapTable::CatchUp(Target& target, MonoTime until) {
  if (TrackedHeap* heap = Find(target)) heap->CatchUp(target, until);
}

}  // namespace profd
