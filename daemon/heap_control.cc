#include "daemon/heap_control.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace profd {

absl::StatusOr<HeapControl::Started> HeapControl::Start(absl::Span<const pid_t> pids,
                                                        bool restart) {
  const std::lock_guard lock(mutex_);
  Started started;
  bool any_tracked = false;
  absl::Status refusal;
  for (const Ingest::Heap& heap : ingest_.Call([](Ingest& ingest) { return ingest.Heaps(); })) {
    if (pids.empty() ? heap.pid != heap.root_pid && !heap.phase
                     : std::ranges::count(pids, heap.pid) == 0) {
      continue;
    }
    const bool was_stopped = heap.phase == HeapStatus::Phase::kStopped;
    if (heap.phase && heap.phase != HeapStatus::Phase::kFailed && !(was_stopped && restart)) {
      any_tracked = true;
      continue;
    }
    // One that failed midway still has its hooks to take out.
    if (heap.tracker != nullptr) heap.tracker->Stop();
    absl::StatusOr<std::shared_ptr<HeapTracker>> tracker = HeapTracker::Start(heap.pid, options_);
    if (tracker.ok()) {
      started.pids.push_back(heap.pid);
    } else {
      refusal = tracker.status();
      started.refusals.push_back(absl::StrCat(refusal.message(), "."));
    }
    Add(heap.pid, std::move(tracker));
  }
  if (!any_tracked && started.pids.empty()) RETURN_IF_ERROR(refusal);
  return started;
}

absl::Status HeapControl::StartAtLaunch(pid_t pid, const std::string& command) {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(std::shared_ptr<HeapTracker> tracker,
                   HeapTracker::StartAtLaunch(pid, command, options_));
  Add(pid, std::move(tracker));
  return absl::OkStatus();
}

void HeapControl::Add(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker) {
  ingest_.Call([&](Ingest& ingest) { ingest.AddHeap(pid, tracker, options_.interval); });
}

bool HeapControl::AnyTracked(absl::Span<const pid_t> pids) {
  const auto is_tracked = [&](const Ingest::Heap& heap) {
    return heap.phase && heap.phase != HeapStatus::Phase::kFailed &&
           std::ranges::count(pids, heap.pid) > 0;
  };
  return std::ranges::any_of(ingest_.Call([](Ingest& it) { return it.Heaps(); }), is_tracked);
}

void HeapControl::Stop(absl::FunctionRef<bool(const Ingest::Heap&)> chosen) {
  const std::lock_guard lock(mutex_);
  for (const Ingest::Heap& heap : ingest_.Call([](Ingest& ingest) { return ingest.Heaps(); })) {
    if (heap.tracker == nullptr || !chosen(heap)) continue;
    heap.tracker->Stop();
    ingest_.Call([&](Ingest& ingest) { ingest.FinishHeap(heap.pid); });
  }
}

void HeapControl::set_interval(uint64_t interval) {
  const std::lock_guard lock(mutex_);
  options_.interval = interval;
}

}  // namespace profd
