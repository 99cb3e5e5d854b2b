#include "collector/heap/hold/thread_survey.h"

#include <algorithm>
#include <csignal>

#include "base/proc_text.h"
#include "collector/heap/hold/wait_kind.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

bool IsKernelWorker(const ProcDir& process, pid_t tid, const std::string& status) {
  return status.starts_with("Name:\tiou-") &&
         ThreadFiles(process, tid).Stat().value_or(ThreadStat()).is_io_worker;
}

}  // namespace

ThreadSurvey::ThreadSurvey(ProcDir process) : process_(std::move(process)) {
  clock_getcpuclockid(process_.pid(), &cpu_clock_);
  HasRun();
}

std::optional<SurveyedThread> ThreadSurvey::LookAt(pid_t tid) {
  const MonoTime now = Now();
  const std::string status = process_.ReadOfThread(tid, "status");
  const std::string state = StatusField(status, "State");
  if (state.empty() || state[0] == 'Z' || state[0] == 'X' || IsKernelWorker(process_, tid, status))
    return std::nullopt;

  // A thread counts a switch as it blocks.
  Seen& seen = seen_[tid];
  const uint64_t switches = StatusNumber(status, "voluntary_ctxt_switches");
  if (std::exchange(seen.switches, switches) != switches && seen.at != MonoTime()) {
    seen.blocked_after = std::max(seen.at, quiet_at_);
  }
  seen.at = now;
  seen.is_asleep = state[0] == 'S' || state[0] == 'T';

  const uint64_t mode = StatusNumber(status, "Seccomp");
  const int filters = std::max<int>(1, StatusNumber(status, "Seccomp_filters"));
  SurveyedThread look{.tid = tid,
                      .filters = mode == 2 ? filters : 0,
                      .is_in_strict_mode = mode == 1,
                      .had_child = seen.had_child};
  if (StatusNumber(status, "TracerPid") != 0) look.state = SurveyedThread::kTraced;
  if (look.state == SurveyedThread::kTraced || state[0] == 'D') return look;
  const absl::StatusOr<std::optional<WaitPoint>> wait = ThreadFiles(process_, tid).Wait();
  if (!wait.ok()) return absl::IsNotFound(wait.status()) ? std::nullopt : std::optional(look);
  if (!*wait) {
    seen.is_asleep = false;
    look.state = SurveyedThread::kRunning;
    return look;
  }
  seen.had_child |= (*wait)->system_call == SYS_wait4 || (*wait)->system_call == SYS_waitid;
  look.had_child = seen.had_child;
  // Job control has broken into a stopped thread's call already.
  const WaitKind kind = state[0] == 'T' ? WaitKind::kResumes : KindOfWait(**wait, [&](int file) {
    return Descriptor::Of(process_, file);
  });
  look.is_in_transfer = kind == WaitKind::kStartsOver && CanBeCutShort(**wait);
  look.needs_restart_call = kind == WaitKind::kResumesThroughRestartCall;
  if (kind != WaitKind::kStartsOver) {
    look.state =
        kind == WaitKind::kRepairable ? SurveyedThread::kRepairable : SurveyedThread::kResumes;
  } else if (Now() - seen.blocked_after < tolerance()) {
    look.state = SurveyedThread::kJustBlocked;
  }
  return look;
}

std::vector<SurveyedThread> ThreadSurvey::LookAtAll() {
  const MonoTime start = Now();
  std::vector<SurveyedThread> looks;
  for (const pid_t tid : process_.Threads()) {
    if (const std::optional<SurveyedThread> look = LookAt(tid)) looks.push_back(*look);
  }
  absl::erase_if(seen_, [&](const auto& entry) { return entry.second.at < start; });
  minds_children_ = minds_children_ || CouldBeWokenByChild(looks);
  if (minds_children_ && start - since_ < std::chrono::seconds(1)) {
    for (SurveyedThread& look : looks) {
      Seen& seen = seen_[look.tid];
      seen.had_child = seen.had_child || !process_.ReadOfThread(look.tid, "children").empty();
      look.may_fork = seen.had_child || !seen.is_asleep;
    }
  }
  // A signal to the process goes to its first thread.
  std::ranges::stable_sort(looks, {}, [&](const SurveyedThread& look) {
    return std::tuple(look.may_fork, !look.can_be_stopped(), look.filters, look.state,
                      look.tid == process_.pid());
  });
  has_fragile_waits_ = std::ranges::any_of(
      looks, [](const SurveyedThread& look) { return look.state > SurveyedThread::kRunning; });
  return looks;
}

bool ThreadSurvey::CouldBeWokenByChild(const std::vector<SurveyedThread>& looks) const {
  // One that runs may be about to begin such a wait.
  const auto running = std::ranges::count(looks, SurveyedThread::kRunning, &SurveyedThread::state);
  const auto resuming = std::ranges::count(looks, SurveyedThread::kResumes, &SurveyedThread::state);
  if (looks.size() < 2 || (running < 2 && running + resuming == std::ssize(looks))) return false;
  const std::string status = process_.Read("status");
  return (StatusNumber(status, "SigCgt", 16) >> (SIGCHLD - 1) & 1) == 0 &&
         (ThreadStat::Parse(process_.Read("stat")).value_or(ThreadStat()).children_faults != 0 ||
          !process_.Children().empty());
}

bool ThreadSurvey::HasRun() {
  const MonoTime now = Now();
  timespec time{};
  if (clock_gettime(cpu_clock_, &time) != 0) return true;
  if (std::exchange(cpu_time_, ToDuration(time)) != ToDuration(time)) return true;
  quiet_at_ = now;
  return false;
}

Duration ThreadSurvey::tolerance() const {
  return std::clamp<Duration>((Now() - since_) / 500, milliseconds(2), milliseconds(20));
}

}  // namespace profd
