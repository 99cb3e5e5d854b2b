#include "engine/sources/heap/tracked_heap.h"

#include <cmath>

namespace profd {

TimeRange HeapView::tracked() const {
  const bool was_refused =
      status.phase == HeapStatus::Phase::kFailed && status.counters.samples == 0;
  if (was_refused || status.since == MonoTime()) return {.until = {}};
  return {status.since, stopped.value_or(MonoTime::max())};
}

TrackedHeap::TrackedHeap(absl::StatusOr<std::shared_ptr<HeapTracker>> tracker, uint64_t interval,
                         Target& target, const SourceContext& context, SampleLog& log,
                         const TrackedHeap* earlier)
    : context_(context),
      log_(log),
      view_{.interval = interval},
      measured_program_(target.facts().key) {
  if (earlier != nullptr) {
    earlier_rounds_ = earlier->Rounds();
    earlier_rounds_.back().was_restarted = true;
    // One that failed midway was never finished.
    if (!earlier_rounds_.back().stopped) earlier_rounds_.back().stopped = earlier->last_sample_;
    if (earlier_rounds_.size() > WatchLog::kMaxRounds)
      earlier_rounds_.erase(earlier_rounds_.begin());
  }
  if (!tracker.ok()) {
    view_.status = {.phase = HeapStatus::Phase::kFailed, .error = tracker.status()};
    return;
  }
  tracker_ = *std::move(tracker);
  // An exec since it started has gone by unreported.
  tracker_->Refresh();
  MeasureResident(target);
  resident_at_start_ = std::exchange(view_.resident_growth_bytes, 0);
}

void TrackedHeap::CatchUp(Target& target, MonoTime until) {
  if (tracker_ == nullptr) return;
  target_ = &target;
  if (since_ == MonoTime()) since_ = tracker_->status().since;
  tracker_->Drain(until, *this);
}

void TrackedHeap::Finish(Target& target) {
  if (tracker_ == nullptr) return;
  CatchUp(target, context_.Now());
  MeasureResident(target);
  view_.status = tracker_->status();
  const bool was_never_hooked = since_ == MonoTime() && view_.status.since == MonoTime();
  if (view_.status.phase != HeapStatus::Phase::kFailed) {
    view_.status.phase = HeapStatus::Phase::kStopped;
    // Otherwise it would seem not to have allocated.
    if (was_never_hooked && view_.status.delay.empty()) {
      view_.status.phase = HeapStatus::Phase::kFailed;
      view_.status.error = absl::FailedPreconditionError(
          "cannot track the heap: the program ended before it could be hooked. If it is setuid or "
          "has file capabilities, run profd with sudo");
    }
  }
  view_.stopped = context_.Now();
  tracker_ = nullptr;
}

// Only anonymous memory counts: files are not the heap, and the hooks' own memory is shared.
void TrackedHeap::MeasureResident(Target& target) {
  if (tracker_ == nullptr || target.OpenProcess() == nullptr) return;
  if (std::exchange(measured_program_, target.facts().key) != target.facts().key) {
    resident_at_start_ = 0;
  }
  if (const auto status = target.OpenProcess()->Status(); status.ok() && status->has_memory) {
    view_.resident_growth_bytes = status->anonymous_bytes - resident_at_start_;
  }
}

void TrackedHeap::Clear(MonoTime now) {
  live_.Clear();
  cleared_at_ = now;
  resident_at_start_ += std::exchange(view_.resident_growth_bytes, 0);
}

HeapView TrackedHeap::View() const {
  HeapView view = view_;
  if (tracker_ != nullptr) view.status = tracker_->status();
  if (since_ != MonoTime()) view.status.since = since_;
  if (cleared_at_ > view.status.since) {
    view.status.since = cleared_at_;
    view.status.from_first_allocation = false;
  }
  view.status.counters.unfollowed += without_room_;
  view.live_bytes = live_.bytes();
  return view;
}

std::vector<HeapView> TrackedHeap::Rounds() const {
  std::vector<HeapView> rounds = earlier_rounds_;
  rounds.push_back(View());
  return rounds;
}

void TrackedHeap::OnAllocation(const HeapAllocation& allocation) {
  last_sample_ = allocation.time;
  SampleContext context = allocation.tid != 0 ? target_->threads().FindOrRead(allocation.tid)
                                              : target_->ContextOfUnknownThread();
  context.period = {};
  if (allocation.tid != 0) target_->Tag(context, {.origin = {.time = allocation.time}});
  const auto bytes = static_cast<uint64_t>(std::llround(allocation.bytes));
  const NewSample stored = context_.recorder.Record(
      log_, *target_,
      {.context = context,
       .time = allocation.time,
       .state = &allocation.state,
       .probe = allocation.probe,
       .allocation = Allocation{bytes, allocation.objects, allocation.address}});
  if (allocation.address != 0 && !live_.Add(stored)) ++without_room_;
}

void TrackedHeap::OnFree(MonoTime /*time*/, VirtualAddress address) { live_.Free(address); }

}  // namespace profd
