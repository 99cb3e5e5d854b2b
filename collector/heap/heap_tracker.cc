#include "collector/heap/heap_tracker.h"

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "base/io/io_deadline.h"
#include "base/text.h"
#include "collector/heap/attachment.h"
#include "collector/heap/events/event_backlog.h"
#include "collector/heap/hold/launch_tracer.h"
#include "collector/heap/refusal.h"
#include "collector/heap/retries.h"

namespace profd {
namespace {

using Phase = HeapStatus::Phase;
using std::chrono::milliseconds;

// Each is longer than all the waits that the step itself makes.
constexpr Duration kLongestStart = std::chrono::seconds(10);
constexpr Duration kLongestStop = std::chrono::seconds(5);
// For a new program, until its libraries are there.
constexpr Duration kLongestLoading = std::chrono::seconds(2);

absl::Status InjectionForbidden() {
  return Refusal("profd was started with --no-inject, so it may not hook a running process",
                 std::string(kLaunchInstead) + ", or restart profd without --no-inject");
}

void Accumulate(HeapCounters& sum, const HeapCounters& more) {
  sum.samples += more.samples;
  sum.dropped += more.dropped;
  sum.unfollowed += more.unfollowed;
  sum.short_stacks += more.short_stacks;
  sum.recovered_frees += more.recovered_frees;
  sum.malformed += more.malformed;
}

}  // namespace

// Follows a process from one program to the next, with an Attachment for each. The target can stall
// any call on its memory or its files for good. So those are made only by threads that may be left
// behind, and never under a lock that Drain or status takes.
class HeapTracker::Tracker final : public RetryTask {
 public:
  static absl::StatusOr<std::shared_ptr<Tracker>> Create(pid_t pid, const HeapOptions& options) {
    if (options.interval == 0 || options.interval > uint64_t{1} << 36) {
      return absl::InvalidArgumentError("the allocation interval must be between 1 and 64G");
    }
    ASSIGN_OR_RETURN(ProcDir process, ProcDir::Open(pid));
    return std::make_shared<Tracker>(std::move(process), options);
  }

  Tracker(ProcDir process, HeapOptions options)
      : process_(std::move(process)), options_(std::move(options)) {}

  // Postponed if the hooks are yet to be placed.
  absl::Status AttachNow() {
    const std::lock_guard target_lock(target_mutex_);
    const MonoTime deadline = Now() + kLongestLoading;
    absl::Status attached;
    while (absl::IsUnavailable(attached = Attach(nullptr)) && Now() < deadline) {
      if (process_.HasExited()) return absl::NotFoundError("the process has exited");
      std::this_thread::sleep_for(milliseconds(1));
    }
    return attached;
  }

  absl::Status PrepareLaunch() {
    is_launching_ = true;
    ASSIGN_OR_RETURN(ignored_, TargetMemory::Open(process_));
    return {};
  }

  void FollowLaunch(std::promise<void> traced) {
    const auto on_program = [&](const ParkedThread& parked) {
      const std::lock_guard target_lock(target_mutex_);
      const absl::Status attached = Advance(&parked);
      return !absl::IsUnavailable(attached) && !absl::IsAborted(attached);
    };
    RunAsTracer(process_,
                [&] { TraceLaunch(process_, stopping_, [&] { traced.set_value(); }, on_program); });
    is_launching_ = false;
  }

  bool IsWorthTrying() override {
    const std::unique_lock target_lock(target_mutex_, std::try_to_lock);
    return target_lock && (attachment_ == nullptr || attachment_->survey().HasRun());
  }

  Duration period() const override { return period_; }

  // A try that is slow, or finds a debugger, must not become a load on the process.
  std::optional<Duration> Try() override {
    if (is_launching_) return std::nullopt;
    const std::lock_guard target_lock(target_mutex_);
    const MonoTime start = Now();
    const absl::Status attached = Advance(nullptr);
    const Duration taken = Now() - start;
    if (absl::IsUnavailable(attached)) return std::max<Duration>(2 * taken, milliseconds(1));
    if (!absl::IsAborted(attached)) return std::nullopt;
    period_ = attachment_->survey().tolerance() / 2;
    if (process_.Status().value_or(ProcStatus()).tracer != 0) return milliseconds(50);
    return taken > milliseconds(5) ? 4 * taken : Duration();
  }

  // Returns with the hooks out.
  void Stop() {
    stopping_ = true;
    const std::lock_guard target_lock(target_mutex_);
    Retire();
  }

  void LendBreakpoints(bool lends) {
    const std::lock_guard lock(mutex_);
    if (attachment_ != nullptr) attachment_->LendBreakpoints(lends);
  }

  void Drain(MonoTime until, HeapSink& sink) {
    const std::lock_guard lock(mutex_);
    if (!backlog_.Drain(until, sink) || attachment_ == nullptr) return;
    if (attachment_->Drain(until, sink)) PublishLocked();
  }

  HeapStatus status() const {
    const std::lock_guard lock(status_mutex_);
    return status_;
  }

  // A failure is not hidden by the stop that follows it.
  void End(Phase phase, const absl::Status& error = {}) {
    const std::lock_guard lock(status_mutex_);
    if (status_.phase == Phase::kFailed && error.ok()) return;
    status_.phase = phase;
    status_.error = error;
    is_stopped_ |= phase == Phase::kStopped;
  }

 private:
  // These up to PublishLocked are called with target_mutex_ held.

  // Catches up with what the process has become. OK if there is no more to do for this program.
  absl::Status Advance(const ParkedThread* parked) {
    if (stopping_) return {};
    if (attachment_ != nullptr && attachment_->IsGone()) Retire();
    if (attachment_ != nullptr && attachment_->is_started()) return {};
    if (process_.HasExited()) {
      End(Phase::kStopped);
      return {};
    }
    if (ignored_ && !ignored_->IsGone()) return {};
    absl::StatusOr<TargetMemory> memory = TargetMemory::Open(process_);
    if (absl::IsUnavailable(memory.status()) || (memory.ok() && memory->IsGone())) {
      return StillLoading();
    }
    ForgetOldProgram();
    absl::Status attached = Attach(parked);
    if (!absl::IsUnavailable(attached) || parked != nullptr) {
      loading_since_.reset();
    } else if (Now() - loading_since_.emplace(loading_since_.value_or(Now())) > kLongestLoading) {
      loading_since_.reset();
      attached =
          Refusal("the process has loaded no C library", "If it is still starting, try again");
    }
    if (attached.ok() || absl::IsUnavailable(attached) || absl::IsAborted(attached))
      return attached;
    if (memory.ok()) ignored_ = *std::move(memory);
    End(Phase::kFailed, attached);
    return {};
  }

  absl::Status Attach(const ParkedThread* parked) {
    if (parked == nullptr && !options_.inject) return InjectionForbidden();
    if (attachment_ == nullptr) {
      const Threads threads = parked != nullptr ? Threads::kParked : Threads::kRunning;
      ASSIGN_OR_RETURN(auto planned, Attachment::Plan(process_, options_, threads));
      const std::lock_guard lock(mutex_);
      attachment_ = std::move(planned);
    }
    absl::Status started = attachment_->Start(parked);
    // It is destroyed after the lock is released.
    std::unique_ptr<Attachment> failed;
    const std::lock_guard lock(mutex_);
    delay_ = absl::IsAborted(started) ? ToStd(started.message()) : "";
    if (started.ok() || (absl::IsAborted(started) && parked == nullptr)) {
      PublishLocked();
    } else {
      failed = std::move(attachment_);
    }
    return started;
  }

  // Its blocks went with its address space.
  void ForgetOldProgram() {
    const std::lock_guard lock(mutex_);
    const MonoTime now = Now();
    for (const VirtualAddress address : std::exchange(last_live_, {})) {
      backlog_.OnFree(now, address);
    }
    const std::lock_guard status_lock(status_mutex_);
    if (status_.phase == Phase::kTracking) status_.phase = Phase::kWaiting;
  }

  void Retire() {
    if (attachment_ == nullptr) return;
    attachment_->Unhook();
    const bool gone = attachment_->IsGone();
    // It is destroyed after the lock is released.
    std::unique_ptr<Attachment> retired;
    const std::lock_guard lock(mutex_);
    last_live_ = attachment_->Finish(gone, backlog_);
    PublishLocked();
    earlier_ = status();
    retired = std::move(attachment_);
  }

  void PublishLocked() {
    HeapStatus status = attachment_->status();
    Accumulate(status.counters, earlier_.counters);
    status.allocator_called |= earlier_.allocator_called;
    status.delay = delay_;
    const std::lock_guard lock(status_mutex_);
    if (is_stopped_) status.phase = Phase::kStopped;
    status_ = std::move(status);
  }

  const ProcDir process_;
  const HeapOptions options_;
  std::atomic<bool> stopping_ = false;
  // Meanwhile the thread in FollowLaunch sees every exec.
  std::atomic<bool> is_launching_ = false;
  std::atomic<Duration> period_{milliseconds(1)};

  // Held across calls that the target can stall, and taken before mutex_.
  std::mutex target_mutex_;
  // An address space not to hook: the launcher's, or one that was refused.
  std::optional<TargetMemory> ignored_;
  std::optional<MonoTime> loading_since_;

  std::mutex mutex_;
  // It changes only under both locks.
  std::unique_ptr<Attachment> attachment_;
  std::string delay_;
  EventBacklog backlog_;
  // Of the attachments that have ended.
  HeapStatus earlier_;
  std::vector<VirtualAddress> last_live_;

  mutable std::mutex status_mutex_;
  HeapStatus status_;
  bool is_stopped_ = false;
};

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::Start(pid_t pid,
                                                                const HeapOptions& options) {
  IoDeadline deadline(IoKey::OfProcess(pid), kLongestStart);
  const IoDeadline::Scope scope(deadline);
  // An attach that ends too late has no owner, and so undoes itself.
  const auto attached =
      UnlessStalled({}, [pid, options]() -> absl::StatusOr<std::shared_ptr<Tracker>> {
        ASSIGN_OR_RETURN(std::shared_ptr<Tracker> tracker, Tracker::Create(pid, options));
        absl::Status status = tracker->AttachNow();
        if (!status.ok() && !absl::IsAborted(status)) return status;
        return tracker;
      });
  if (!attached) {
    return Refusal("the process's memory or one of its files does not answer",
                   "Look for a hung file system, and try again");
  }
  RETURN_IF_ERROR(attached->status());
  const std::shared_ptr<Tracker>& tracker = **attached;
  if (!tracker->status().delay.empty()) KeepTrying(tracker, /*at_once=*/false);
  return std::unique_ptr<HeapTracker>(new HeapTracker(tracker));
}

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::StartAtLaunch(
    pid_t pid, const HeapOptions& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Tracker> tracker, Tracker::Create(pid, options));
  RETURN_IF_ERROR(tracker->PrepareLaunch());
  std::promise<void> traced;
  const std::future<void> is_traced = traced.get_future();
  std::thread([tracker, traced = std::move(traced)]() mutable {
    const DirectCalls direct;
    tracker->FollowLaunch(std::move(traced));
    KeepTrying(tracker, /*at_once=*/true);
  }).detach();
  is_traced.wait();
  return std::unique_ptr<HeapTracker>(new HeapTracker(tracker));
}

void HeapTracker::Drain(MonoTime until, HeapSink& sink) { tracker_->Drain(until, sink); }
void HeapTracker::LendBreakpoints(bool lends) { tracker_->LendBreakpoints(lends); }
void HeapTracker::Refresh() { KeepTrying(tracker_, /*at_once=*/true); }
HeapStatus HeapTracker::status() const { return tracker_->status(); }

// If the target stalls the thread, it is left behind, and takes the hooks out whenever it gets to.
void HeapTracker::Stop() {
  std::call_once(stopped_, [this] {
    std::packaged_task<void()> stop([tracker = tracker_] {
      const DirectCalls direct;
      tracker->Stop();
    });
    const std::future<void> finished = stop.get_future();
    std::thread thread(std::move(stop));
    finished.wait_for(kLongestStop) == std::future_status::ready ? thread.join() : thread.detach();
    tracker_->End(Phase::kStopped);
  });
}

}  // namespace profd
