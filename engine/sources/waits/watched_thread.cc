#include "engine/sources/waits/watched_thread.h"

#include <absl/hash/hash.h>
#include <absl/types/span.h>

#include <algorithm>

namespace profd {
namespace {

// The gap between looks may grow to this part of the time that a thread has been asleep.
constexpr int kBackoff = 32;
// A walk that failed is tried again in the same wait: the news of a mapping may have been late.
constexpr int kRetakes = 3;
// After this long in one place, any other wait of the thread is too rare to matter.
constexpr auto kMemoryOfPlaces = std::chrono::seconds(10);

TimeSheet::Seen Unseen(Target& target, pid_t tid) {
  return std::make_shared<const ThreadSnapshot>(
      ThreadSnapshot{.context = target.threads().FindOrRead(tid).OfThreadAlone(),
                     .frames = {StoredFrame::Marker::kUnsampled},
                     .end = WalkEnd::kNoUserStack});
}

}  // namespace

TimeSheet::Entry WatchedThread::AtFaceValue(TimeSheet::Seen sample) {
  const TimeRange span{sample->time - sample->context.period, sample->time};
  return {std::move(sample), RunState::kRunning, span.until, span};
}

bool WatchedThread::is_due(MonoTime now) const {
  return !sheet_ || wait_ == nullptr || now - sheet_->last_look() >= (now - last_ran_) / kBackoff;
}

bool WatchedThread::Look(Target& target, WaitUnwinder& unwinder, bool is_late, Entries& entries) {
  if (has_ended_) return true;
  const std::optional<SchedulerCounts> counts = files_.Counts();
  const bool is_same_wait = wait_ != nullptr && counts == counts_;
  if (!is_same_wait || (wait_->end != WalkEnd::kComplete && retakes_left_ > 0)) {
    absl::StatusOr<std::optional<WaitUnwinder::Wait>> wait = absl::NotFoundError("");
    if (counts) wait = unwinder.Look(target, files_, *counts, stack_bytes_);
    if (!wait.ok()) {
      End(entries);
      return false;
    }
    retakes_left_ = is_same_wait ? retakes_left_ - 1 : kRetakes;
    counts_ = *wait && (*wait)->counts.turns != 0 ? (*wait)->counts : *counts;
    wait_ = *wait ? std::make_shared<const ThreadSnapshot>(std::move((*wait)->snapshot)) : nullptr;
    last_ran_ = clock_.Now();
    if (wait_ != nullptr) NotePlace(*wait_);
    if (unseen_ == nullptr ||
        unseen_->context.thread_name != target.threads().FindOrRead(files_.tid()).thread_name) {
      unseen_ = Unseen(target, files_.tid());
    }
  }
  sheet_ ? sheet_->AddLook(clock_.Now(), wait_, is_late) : Begin(target, clock_.Now(), entries);
  return true;
}

void WatchedThread::NotePlace(const ThreadSnapshot& wait) {
  // A copy that may be torn has lost its callers.
  if (wait.end == WalkEnd::kCopyLimit && wait.frames.size() == 1) return;
  const auto user = std::ranges::find_if_not(wait.frames, &StoredFrame::is_in_kernel);
  const size_t place =
      absl::HashOf(absl::MakeConstSpan(wait.frames).subspan(user - wait.frames.begin()));
  if (std::exchange(place_, place).value_or(place) != place) changed_place_ = wait.time;
}

void WatchedThread::Begin(Target& target, MonoTime now, Entries& entries) {
  sheet_.emplace(now, wait_);
  TakeCounts();
  // A target is kept only while it has samples, and this one may never be seen.
  target.NoteSample(now, /*ran_generated_code=*/false);
  if (wait_ != nullptr && began_after_) {
    entries.push_back({wait_, RunState::kBlocked, now, {now - (now - *began_after_) / 2, now}});
  }
}

void WatchedThread::AddCpuSample(TimeSheet::Seen sample, Entries& entries) {
  sheet_ ? sheet_->AddCpuSample(std::move(sample))
         : entries.push_back(AtFaceValue(std::move(sample)));
}

TimeSheet::Counted WatchedThread::TakeCounts() {
  if (counts_ == closed_counts_) return {};
  const SchedulerCounts before = std::exchange(closed_counts_, counts_);
  TimeSheet::Counted counted{counts_.running - before.running, counts_.runnable - before.runnable};
  const absl::StatusOr<ProcStatus> status = files_.process().ThreadStatus(files_.tid());
  if (status.ok()) {
    counted.voluntary_switches = status->voluntary_switches - closed_status_.voluntary_switches;
    counted.forced_switches = status->forced_switches - closed_status_.forced_switches;
    closed_status_ = *status;
  }
  return counted;
}

void WatchedThread::Close(bool whole, const std::optional<HostTimes>& host, Entries& entries) {
  if (!sheet_) return;
  TimeSheet::Counted counted = TakeCounts();
  if (host && closed_host_) counted.stolen = host->StolenFrom(counted.running, *closed_host_);
  closed_host_ = host;
  counted.samples_stop_it = samples_stop_it_;
  counted.waits_in_several_places =
      changed_place_ && sheet_->last_look() - *changed_place_ < kMemoryOfPlaces;
  for (TimeSheet::Entry& entry : sheet_->Close(counted, whole)) {
    if (entry.seen == nullptr) entry.seen = unseen_;
    entries.push_back(std::move(entry));
  }
}

// It is taken to have lived for half the time since, so that brief threads get their due on
// average.
void WatchedThread::End(Entries& entries) {
  has_ended_ = true;
  if (!sheet_) return;
  Close(/*whole=*/true, std::nullopt, entries);
  const MonoTime last = sheet_->last_look();
  if (wait_ != nullptr) {
    entries.push_back({wait_, RunState::kBlocked, last, {last, last + (clock_.Now() - last) / 2}});
  }
  for (const TimeSheet::Seen& sample : sheet_->later_samples())
    entries.push_back(AtFaceValue(sample));
  sheet_.reset();
}

}  // namespace profd
