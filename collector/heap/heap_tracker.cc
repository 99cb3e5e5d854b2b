#include "collector/heap/heap_tracker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "base/patience.h"
#include "collector/heap/agent_settings.h"
#include "collector/heap/attachment.h"
#include "collector/heap/event_backlog.h"
#include "collector/heap/launch_gate.h"
#include "collector/heap/ptrace_stop.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

using Phase = HeapStatus::Phase;
using std::chrono::milliseconds;

// Each is longer than all the waits that the step itself makes.
constexpr Duration kLongestStart = std::chrono::seconds(10);
constexpr Duration kLongestStop = std::chrono::seconds(5);
// How long, in all, a target can keep Drain waiting.
constexpr Duration kDrainAllowance = milliseconds(250);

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

// Follows a process from one program to the next, with an Attachment for each. The target can stall
// any call on its memory or its files for good. So those are made only by threads that may be left
// behind, and never under a lock that Drain or status takes.
class Tracker {
 public:
  Tracker(ProcDir process, const HeapOptions& options)
      : process_(std::move(process)), options_(options), wakeup_(eventfd(0, EFD_CLOEXEC)) {}

  pid_t pid() const { return process_.pid(); }

  absl::Status AttachNow() {
    const MonoTime deadline = Now() + milliseconds(2000);
    absl::Status attached;
    while (absl::IsUnavailable(attached = Attach(Threads::kRunning)) && Now() < deadline) {
      if (process_.HasExited()) return absl::NotFoundError("the process has exited");
      std::this_thread::sleep_for(milliseconds(1));
    }
    return attached;
  }

  absl::Status OpenGate() {
    ASSIGN_OR_RETURN(gate_, LaunchGate::Create(process_.pid()));
    ASSIGN_OR_RETURN(ignored_, TargetMemory::Open(process_));
    return {};
  }

  // Returns once the process has exited or a stop was asked for, with the hooks out.
  void Run(bool holds_at_exec, std::promise<void> ready) {
    const bool traced = holds_at_exec && ptrace(PTRACE_SEIZE, process_.pid(), nullptr,
                                                intptr_t{PTRACE_O_TRACEEXEC}) == 0;
    ready.set_value();
    if (traced) AttachAtExec();
    Follow();
    gate_.reset();
    const std::lock_guard contact(contact_);
    RetireInContact();
  }

  void AskToStop() {
    stopping_ = true;
    eventfd_write(wakeup_.get(), 1);
  }

  bool awaits_agent() {
    const std::lock_guard lock(mutex_);
    return attachment_ != nullptr && !attachment_->has_reader();
  }

  // False if there is no attachment.
  bool Poll() {
    const std::lock_guard contact(contact_);
    if (attachment_ == nullptr) return false;
    const absl::Status polled = attachment_->Poll();
    const bool gone = attachment_->IsGone();
    if (polled.ok() && !gone) {
      const std::lock_guard lock(mutex_);
      PublishLocked();
      return true;
    }
    RetireInContact();
    if (!gone && !absl::IsUnavailable(polled)) FailInContact(polled, TargetMemory::Open(process_));
    return false;
  }

  void Drain(MonoTime until, HeapSink& sink) {
    const std::lock_guard lock(mutex_);
    if (!backlog_.Drain(until, sink) || attachment_ == nullptr) return;
    attachment_->Drain(until, sink);
    PublishLocked();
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
  // A static program loads no gate library, so ptrace holds it before its first instruction.
  void AttachAtExec() {
    std::optional<PtraceStop> stop;
    while (!(stop = PtraceStop::Of(process_.pid()))) {
      if (stopping_ || process_.HasExited()) return;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (stop->event == PTRACE_EVENT_EXEC) AttachToNewProgram(Threads::kParked);
    stop->Detach(process_.pid());
  }

  void Follow() {
    while (!stopping_) {
      std::array<pollfd, 2> events = {
          {{gate_ ? gate_->fd() : -1, POLLIN}, {wakeup_.get(), POLLIN}}};
      poll(events.data(), events.size(), PollPeriod().count());
      const bool attached = Poll();
      if (events[0].revents != 0) {
        const bool parked = (events[0].revents & POLLIN) != 0 && process_.Threads().size() == 1;
        if (!attached && parked) AttachToNewProgram(Threads::kParked);
        gate_->Release();
      } else if (!attached && process_.HasExited()) {
        return End(Phase::kStopped);
      } else if (!attached && !stopping_) {
        LookForNewProgram();
      }
    }
  }

  // Until profd holds the agent's memory, its records would go with the process.
  milliseconds PollPeriod() const {
    const HeapStatus now = status();
    if (now.phase != Phase::kWaiting) return milliseconds(50);
    return milliseconds(Now() - now.since < milliseconds(5000) ? 1 : 10);
  }

  void LookForNewProgram() {
    if (IsIgnored()) return;
    const absl::StatusOr<TargetMemory> memory = TargetMemory::Open(process_);
    if (absl::IsUnavailable(memory.status()) || (memory.ok() && memory->IsGone())) return;
    if (!gate_deadline_) {
      gate_deadline_ = Now() + milliseconds(1000);
      ForgetOldProgram();
    }
    if (gate_ && Now() < *gate_deadline_ &&
        !IsStaticProgram(ScopedFd(openat(process_.fd(), "exe", O_RDONLY | O_CLOEXEC)))) {
      return;
    }
    AttachToNewProgram(Threads::kRunning);
  }

  void AttachToNewProgram(Threads threads) {
    ForgetOldProgram();
    absl::StatusOr<TargetMemory> memory = TargetMemory::Open(process_);
    const absl::Status attached = Attach(threads);
    if (absl::IsUnavailable(attached)) return;
    gate_deadline_.reset();
    const std::lock_guard contact(contact_);
    if (!attached.ok()) FailInContact(attached, std::move(memory));
  }

  bool IsIgnored() {
    const std::lock_guard contact(contact_);
    return ignored_ && !ignored_->IsGone();
  }

  void FailInContact(const absl::Status& error, absl::StatusOr<TargetMemory> memory) {
    if (memory.ok()) ignored_ = *std::move(memory);
    End(Phase::kFailed, error);
  }

  absl::Status Attach(Threads threads) {
    if (threads == Threads::kRunning && !options_.inject) return InjectionForbidden();
    ASSIGN_OR_RETURN(auto attachment, Attachment::Create(process_, options_, threads));
    const std::lock_guard contact(contact_);
    const std::lock_guard lock(mutex_);
    attachment_ = std::move(attachment);
    PublishLocked();
    return {};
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

  void RetireInContact() {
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
    const std::lock_guard lock(status_mutex_);
    if (is_stopped_) status.phase = Phase::kStopped;
    status_ = std::move(status);
  }

  const ProcDir process_;
  const HeapOptions options_;
  const ScopedFd wakeup_;
  std::atomic<bool> stopping_ = false;

  // These belong to the thread in Run.
  std::unique_ptr<LaunchGate> gate_;
  // How long a new program gets to come to the gate.
  std::optional<MonoTime> gate_deadline_;

  // Held across calls that the target can stall, and taken before mutex_.
  std::mutex contact_;
  // An address space not to hook: the launcher's, or one that was refused.
  std::optional<TargetMemory> ignored_;

  std::mutex mutex_;
  // It changes only under both locks.
  std::unique_ptr<Attachment> attachment_;
  EventBacklog backlog_;
  // Of the attachments that have ended.
  HeapStatus earlier_;
  std::vector<VirtualAddress> last_live_;

  mutable std::mutex status_mutex_;
  HeapStatus status_;
  bool is_stopped_ = false;
};

// Runs a Tracker on a thread of its own. If the target stalls that thread, it is left behind, and
// takes the hooks out whenever it gets to.
class TrackerThread final : public HeapTracker {
 public:
  TrackerThread(const std::shared_ptr<Tracker>& tracker, bool holds_at_exec)
      : tracker_(tracker), drain_patience_(Party::OfProcess(tracker->pid()), kDrainAllowance) {
    std::promise<void> ready;
    const std::future<void> is_ready = ready.get_future();
    std::packaged_task<void()> run([tracker, holds_at_exec, ready = std::move(ready)]() mutable {
      const DirectCalls direct;
      tracker->Run(holds_at_exec, std::move(ready));
    });
    finished_ = run.get_future();
    thread_ = std::thread(std::move(run));
    if (holds_at_exec) is_ready.wait();
  }
  ~TrackerThread() override { Stop(); }

  void Drain(MonoTime until, HeapSink& sink) override {
    // The agent may have started since the thread last looked.
    if (tracker_->awaits_agent()) drain_patience_.Run([tracker = tracker_] { tracker->Poll(); });
    tracker_->Drain(until, sink);
  }

  HeapStatus status() const override { return tracker_->status(); }

  void Stop() override {
    std::call_once(stopped_, [this] {
      tracker_->AskToStop();
      const bool finished = finished_.wait_for(kLongestStop) == std::future_status::ready;
      finished ? thread_.join() : thread_.detach();
      tracker_->End(Phase::kStopped);
    });
  }

 private:
  const std::shared_ptr<Tracker> tracker_;
  Patience drain_patience_;
  std::once_flag stopped_;
  std::future<void> finished_;
  std::thread thread_;
};

absl::StatusOr<std::shared_ptr<Tracker>> NewTracker(pid_t pid, const HeapOptions& options) {
  RETURN_IF_ERROR(CheckHeapOptions(options));
  ASSIGN_OR_RETURN(ProcDir process, ProcDir::Open(pid));
  return std::make_shared<Tracker>(std::move(process), options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::Start(pid_t pid,
                                                                const HeapOptions& options) {
  Patience patience(Party::OfProcess(pid), kLongestStart);
  const Patience::Scope scope(patience);
  // An attach that ends too late has no owner, and so undoes itself.
  const auto attached =
      UnlessStalled({}, [pid, options]() -> absl::StatusOr<std::shared_ptr<Tracker>> {
        ASSIGN_OR_RETURN(std::shared_ptr<Tracker> tracker, NewTracker(pid, options));
        RETURN_IF_ERROR(tracker->AttachNow());
        return tracker;
      });
  if (!attached) {
    return Refusal("the process's memory or one of its files does not answer",
                   "Look for a hung file system, and try again");
  }
  RETURN_IF_ERROR(attached->status());
  return std::make_unique<TrackerThread>(**attached, /*holds_at_exec=*/false);
}

absl::StatusOr<std::vector<std::string>> HeapTracker::LaunchEnvironment() {
  return GateEnvironment();
}

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::StartAtLaunch(
    pid_t pid, const std::string& command, const HeapOptions& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Tracker> tracker, NewTracker(pid, options));
  RETURN_IF_ERROR(tracker->OpenGate());
  return std::make_unique<TrackerThread>(tracker, /*holds_at_exec=*/IsStaticCommand(command));
}

}  // namespace profd
