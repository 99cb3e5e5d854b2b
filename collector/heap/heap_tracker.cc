#include "collector/heap/heap_tracker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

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

// Follows a process from one program to the next, with an Attachment for each. Its own thread does
// whatever may be slow.
class Tracker final : public HeapTracker {
 public:
  Tracker(ProcDir process, const HeapOptions& options)
      : process_(std::move(process)), options_(options), wakeup_(eventfd(0, EFD_CLOEXEC)) {}
  ~Tracker() override { Stop(); }

  absl::Status AttachNow() {
    const MonoTime deadline = Now() + milliseconds(2000);
    absl::Status attached;
    while (absl::IsUnavailable(attached = Attach(Threads::kRunning)) && Now() < deadline) {
      if (process_.HasExited()) return absl::NotFoundError("the process has exited");
      std::this_thread::sleep_for(milliseconds(1));
    }
    if (attached.ok()) thread_ = std::thread([this] { Follow(); });
    return attached;
  }

  absl::Status AwaitLaunch(bool is_static) {
    ASSIGN_OR_RETURN(gate_, LaunchGate::Create(process_.pid()));
    ASSIGN_OR_RETURN(ignored_, TargetMemory::Open(process_));
    std::promise<void> ready;
    std::future<void> is_ready = ready.get_future();
    thread_ = std::thread([this, is_static, ready = std::move(ready)]() mutable {
      const bool traced =
          is_static && ptrace(PTRACE_SEIZE, process_.pid(), nullptr, PTRACE_O_TRACEEXEC) == 0;
      ready.set_value();
      if (traced) AttachAtExec();
      Follow();
    });
    is_ready.wait();
    return {};
  }

  void Drain(MonoTime until, HeapSink& sink) override {
    const std::lock_guard lock(mutex_);
    PollLocked();
    if (!backlog_.Drain(until, sink) || attachment_ == nullptr) return;
    attachment_->Drain(until, sink);
    PublishLocked();
  }

  HeapStatus status() const override {
    const std::lock_guard lock(status_mutex_);
    return status_;
  }

  void Stop() override {
    std::call_once(stopped_, [this] {
      stopping_ = true;
      eventfd_write(wakeup_.get(), 1);
      if (thread_.joinable()) thread_.join();
      gate_.reset();
      const std::lock_guard lock(mutex_);
      RetireLocked();
      End(Phase::kStopped);
    });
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
    const std::lock_guard lock(mutex_);
    if (!attached.ok()) FailLocked(attached, std::move(memory));
  }

  bool IsIgnored() {
    const std::lock_guard lock(mutex_);
    return ignored_ && !ignored_->IsGone();
  }

  void FailLocked(const absl::Status& error, absl::StatusOr<TargetMemory> memory) {
    if (memory.ok()) ignored_ = *std::move(memory);
    End(Phase::kFailed, error);
  }

  absl::Status Attach(Threads threads) {
    if (threads == Threads::kRunning && !options_.inject) return InjectionForbidden();
    ASSIGN_OR_RETURN(auto attachment, Attachment::Create(process_, options_, threads));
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

  // False if there is no attachment.
  bool Poll() {
    const std::lock_guard lock(mutex_);
    PollLocked();
    return attachment_ != nullptr;
  }

  void PollLocked() {
    if (attachment_ == nullptr) return;
    const absl::Status polled = attachment_->Poll();
    const bool gone = attachment_->IsGone();
    if (polled.ok() && !gone) return PublishLocked();
    RetireLocked();
    if (!gone && !absl::IsUnavailable(polled)) FailLocked(polled, TargetMemory::Open(process_));
  }

  void RetireLocked() {
    if (attachment_ == nullptr) return;
    last_live_ = attachment_->Finish(backlog_);
    PublishLocked();
    earlier_ = status();
    attachment_.reset();
  }

  void PublishLocked() {
    HeapStatus status = attachment_->status();
    Accumulate(status.counters, earlier_.counters);
    status.allocator_called |= earlier_.allocator_called;
    const std::lock_guard lock(status_mutex_);
    status_ = std::move(status);
  }

  // A failure is not hidden by the stop that follows it.
  void End(Phase phase, const absl::Status& error = {}) {
    const std::lock_guard lock(status_mutex_);
    if (status_.phase == Phase::kFailed && error.ok()) return;
    status_.phase = phase;
    status_.error = error;
  }

  const ProcDir process_;
  const HeapOptions options_;
  const ScopedFd wakeup_;
  std::atomic<bool> stopping_ = false;
  std::once_flag stopped_;
  std::thread thread_;

  // These belong to that thread.
  std::unique_ptr<LaunchGate> gate_;
  // How long a new program gets to come to the gate.
  std::optional<MonoTime> gate_deadline_;

  std::mutex mutex_;
  std::unique_ptr<Attachment> attachment_;
  EventBacklog backlog_;
  // Of the attachments that have ended.
  HeapStatus earlier_;
  std::vector<VirtualAddress> last_live_;
  // An address space not to hook: the launcher's, or one that was refused.
  std::optional<TargetMemory> ignored_;

  mutable std::mutex status_mutex_;
  HeapStatus status_;
};

absl::StatusOr<std::unique_ptr<Tracker>> NewTracker(pid_t pid, const HeapOptions& options) {
  RETURN_IF_ERROR(CheckHeapOptions(options));
  ASSIGN_OR_RETURN(ProcDir process, ProcDir::Open(pid));
  return std::make_unique<Tracker>(std::move(process), options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::Start(pid_t pid,
                                                                const HeapOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Tracker> tracker, NewTracker(pid, options));
  RETURN_IF_ERROR(tracker->AttachNow());
  return tracker;
}

absl::StatusOr<std::vector<std::string>> HeapTracker::LaunchEnvironment() {
  return GateEnvironment();
}

absl::StatusOr<std::unique_ptr<HeapTracker>> HeapTracker::StartAtLaunch(
    pid_t pid, const std::string& command, const HeapOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Tracker> tracker, NewTracker(pid, options));
  RETURN_IF_ERROR(tracker->AwaitLaunch(IsStaticCommand(command)));
  return tracker;
}

}  // namespace profd
