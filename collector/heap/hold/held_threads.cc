#include "collector/heap/hold/held_threads.h"

#include <algorithm>
#include <thread>

#include "collector/heap/hold/short_transfer.h"
#include "collector/heap/refusal.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// The others are held for this long at most while one thread gets to its stop.
constexpr Duration kLongestWaitForStop = milliseconds(250);
constexpr Duration kLongestGathering = milliseconds(2000);

// A signal that is ignored wakes a thread only if that is traced.
void Release(const Tracee& tracee, const PtraceStop& stop) {
  if (const auto thread = StoppedThread::Read(tracee.tid())) thread->RestartCall(false);
  tracee.Detach(stop.signal);
}

// Its state alone does not tell: a thread marks itself as asleep before it looks for a signal.
bool HasWoken(const ProcDir& process, pid_t tid) {
  const absl::StatusOr<std::optional<WaitPoint>> wait = ThreadFiles(process, tid).Wait();
  const char state = process.ThreadStatus(tid).value_or(ProcStatus()).state;
  return (wait.ok() && !*wait) || state == 'R' || state == 'D';
}

}  // namespace

absl::Status PostponedFor(const SurveyedThread& look) {
  return Postponed(look.state == SurveyedThread::kTraced
                       ? "a debugger or a tracer is attached to it"
                       : "it sleeps in a call that a stop would disturb");
}

absl::Status Unsettled() { return Postponed("its threads have not yet come to a stop together"); }

HeldThreads::~HeldThreads() {
  const auto release_stopped = [&](bool only_parents = false) {
    absl::erase_if(threads_, [&](const auto& entry) {
      const Thread& thread = entry.second;
      if (!thread.stop || (only_parents && !thread.is_parent)) return false;
      thread.tracee.Detach(thread.stop->signal);
      return true;
    });
  };
  release_stopped(/*only_parents=*/true);
  release_stopped();
  // The calls of those that were slow to stop need their repair too.
  for (int turn = 0; turn < 200 && !threads_.empty(); ++turn) {
    AwaitStops(milliseconds(5));
    release_stopped();
  }
  // Last, since a signal may wake them for as long as any other thread is traced.
  for (const auto& [tid, tracee] : parked_) {
    const auto stop = tracee.AwaitStop(
        Now() + (HasWoken(survey_.process(), tid) ? kLongestWaitForStop : Duration()));
    if (stop) Release(tracee, *stop);
  }
}

absl::StatusOr<Tracee> HeldThreads::Hold(pid_t first, Extent extent) {
  needs_all_ = extent == Extent::kAll;
  first_filters_ = survey_.LookAt(first).value_or(SurveyedThread()).filters;
  if (extent == Extent::kAll) RETURN_IF_ERROR(ParkSleepers(first));
  const std::optional<SurveyedThread> look = survey_.LookAt(first);
  if (!look) return Unsettled();
  if (!look->can_be_stopped()) return PostponedFor(*look);
  RETURN_IF_ERROR(Interrupt(*look));
  if (!AwaitStops(kLongestWaitForStop) || threads_.empty()) return Unsettled();
  if (threads_.begin()->second.stop->kind == PtraceStop::kSignal) return Unsettled();
  const Tracee tracee = threads_.begin()->second.tracee;

  // The others are held so that none gives this one a seccomp filter, which the kernel can also see
  // to.
  has_sleepers_ =
      extent == Extent::kAwake &&
      (survey_.minds_children() || (survey_.has_fragile_waits() && tracee.SuspendSeccomp()));
  if (has_sleepers_) return tracee;

  // Those that run are stopped late, and until then may start others. A parent is the last to be
  // stopped and the first to be let go, so that its SIGCHLD finds no other thread to wake.
  const SurveyedThread::State worst =
      needs_all_ ? SurveyedThread::kJustBlocked : SurveyedThread::kRunning;
  for (bool found = extent != Extent::kFirst; found;) {
    ASSIGN_OR_RETURN(const Pass resuming, HoldOthers(SurveyedThread::kResumes, /*parents=*/false));
    ASSIGN_OR_RETURN(const Pass others, HoldOthers(worst, /*parents=*/false));
    if (resuming.held_any || others.held_any) continue;
    if (needs_all_ && others.left_childless) return Unsettled();
    ASSIGN_OR_RETURN(const Pass parents, HoldOthers(worst, /*parents=*/true));
    found = parents.held_any;
    has_sleepers_ = parents.left_any;
  }
  if (extent == Extent::kAll && has_sleepers_) return Unsettled();
  return tracee;
}

bool HeldThreads::AnyIn(AddressRange range) const {
  return std::ranges::any_of(threads_,
                             [&](const auto& entry) { return range.Contains(entry.second.pc); });
}

// Waits that would start over are never all young at once. So each is caught as it begins, and goes
// on under a trace that stops the thread when it ends.
absl::Status HeldThreads::ParkSleepers(pid_t first) {
  const MonoTime deadline = Now() + kLongestGathering;
  while (true) {
    absl::erase_if(parked_, [](const auto& entry) {
      const std::optional<PtraceStop> stop = entry.second.Stop();
      if (stop) Release(entry.second, *stop);
      return stop || entry.second.HasDied();
    });
    std::optional<SurveyedThread> obstacle;
    const std::vector<SurveyedThread> looks = survey_.LookAtAll();
    for (const SurveyedThread& look : looks) {
      if (look.state == SurveyedThread::kJustBlocked && look.tid != first) Park(look);
      if (!look.can_be_stopped() && !parked_.contains(look.tid)) obstacle = look;
    }
    if (!obstacle) return {};
    if (looks.size() == 1 || Now() > deadline) return PostponedFor(*obstacle);
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
}

void HeldThreads::Park(const SurveyedThread& look) {
  // It may have to be parked many times, and the hold itself needs stubs too.
  if (look.is_in_transfer && (stubs_ == nullptr || stubs_->RoomFor(kLargestTransferStub) < 8))
    return;
  if (!Interrupt(look).ok() || !AwaitStops(kLongestWaitForStop)) return;
  const auto entry = threads_.extract(look.tid);
  if (!entry) return;
  const Tracee& tracee = entry.mapped().tracee;
  std::optional<PtraceStop> stop = entry.mapped().stop;
  const std::optional<StoppedThread> thread = StoppedThread::Read(look.tid);
  // Its next instruction makes the call again, or is the stub's.
  if (stop->kind == PtraceStop::kInterrupted && thread &&
      (thread->was_waiting() || thread->registers()[kProgramCounter] != entry.mapped().pc)) {
    tracee.RunToCall();
    stop = tracee.AwaitStop(Now() + kLongestWaitForStop);
  }
  if (stop && stop->kind != PtraceStop::kCallEntry) return tracee.Detach(stop->signal);
  if (stop) tracee.RunToCall();
  parked_.emplace(look.tid, tracee);
}

absl::StatusOr<HeldThreads::Pass> HeldThreads::HoldOthers(SurveyedThread::State worst,
                                                          bool parents) {
  Pass pass;
  for (const pid_t tid : survey_.process().Threads()) {
    if (threads_.contains(tid) || parked_.contains(tid)) continue;
    const std::optional<SurveyedThread> look = survey_.LookAt(tid);
    if (!look) continue;
    // Nobody has read this thread's filters. They are taken to be the first's only out of need.
    const bool may_lose_timeout =
        look->needs_restart_call && look->filters != 0 && (!needs_all_ || IsConfined(*look));
    if (look->state > worst || (look->had_child && !parents) || may_lose_timeout) {
      pass.left_any = true;
      pass.left_childless |= !look->had_child;
      continue;
    }
    pass.held_any = true;
    if (!Interrupt(*look).ok() && survey_.LookAt(tid)) return Unsettled();
  }
  if (!AwaitStops(kLongestWaitForStop)) return Unsettled();
  return pass;
}

bool HeldThreads::IsConfined(const SurveyedThread& look) const {
  return look.filters != 0 && !(may_restart_ && look.filters == first_filters_);
}

absl::Status HeldThreads::Interrupt(const SurveyedThread& look) {
  if (look.is_in_transfer && (stubs_ == nullptr || stubs_->RoomFor(kLargestTransferStub) == 0)) {
    return PostponedFor(look);
  }
  const std::optional<Tracee> tracee = Tracee::Seize(look.tid);
  if (!tracee) {
    const bool is_forbidden = errno != ESRCH;
    const absl::StatusOr<ProcStatus> status = survey_.process().ThreadStatus(look.tid);
    if (!is_forbidden || !status.ok() || !status->has_memory || status->tracer != 0) {
      return Unsettled();
    }
    return Untraceable();
  }
  tracee->Interrupt();
  // A thread that is not known to need restart_syscall is better off without it.
  const bool is_first = threads_.empty();
  const bool confined =
      IsConfined(look) || (look.filters != 0 && !is_first && !look.needs_restart_call);
  threads_.emplace(look.tid, Thread{*tracee, confined, look.had_child});
  return {};
}

bool HeldThreads::AwaitStops(Duration timeout) {
  const MonoTime deadline = Now() + timeout;
  bool all_stopped = true;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    Thread& thread = entry->second;
    if (!thread.stop) {
      thread.stop = thread.tracee.AwaitStop(deadline);
      if (thread.stop) Repair(thread);
    }
    const bool has_died = !thread.stop && thread.tracee.HasDied();
    all_stopped &= thread.stop || has_died;
    entry = has_died ? threads_.erase(entry) : std::next(entry);
  }
  return all_stopped;
}

void HeldThreads::Repair(Thread& thread) {
  const std::optional<StoppedThread> stopped = StoppedThread::Read(thread.tracee.tid());
  if (!stopped) return;
  thread.pc = stopped->registers()[kProgramCounter];
  if (thread.stop->kind == PtraceStop::kJobControl) return;
  stopped->RestartCall(thread.confined);
  if (stubs_ != nullptr && thread.stop->kind == PtraceStop::kInterrupted) {
    FinishShortTransfer(survey_.process(), thread.tracee.tid(), *stubs_);
  }
}

}  // namespace profd
