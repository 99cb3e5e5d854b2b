#include "collector/heap/hold/thread_survey.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/heap/program/process_limits.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

std::string ReadOfThread(const ProcDir& process, pid_t tid, const std::string& name) {
  return ReadFileAt(process.fd(), "task/" + std::to_string(tid) + "/" + name).value_or("");
}

// A transfer that is done in part can be finished by a stub, but a signal or a cancellation finds
// the thread in the wrong place meanwhile. So that is only for one that is making progress.
WaitKind KindOfRead(const WaitPoint& wait, const Descriptor& file) {
  const uint64_t flags = wait.system_call == SYS_recvmsg    ? wait.arguments[2]
                         : wait.system_call == SYS_recvfrom ? wait.arguments[3]
                                                            : 0;
  return !file.has_limit && (flags & MSG_WAITALL) == 0 ? WaitKind::kResumes : WaitKind::kStartsOver;
}

// It never runs the process's code.
bool IsKernelWorker(const ProcDir& process, pid_t tid, const std::string& status) {
  constexpr uint64_t kIoWorker = 0x10;
  return status.starts_with("Name:\tiou-") &&
         (ReadStatField(process, StatField::kFlags, tid) & kIoWorker) != 0;
}

}  // namespace

WaitKind KindOfWait(const WaitPoint& wait, absl::FunctionRef<Descriptor(int)> file) {
  const std::array<uint64_t, 6>& arguments = wait.arguments;
  const auto resumes = [](bool has_relative_timeout) {
    return has_relative_timeout ? WaitKind::kResumesThroughRestartCall : WaitKind::kResumes;
  };
  const auto fails = [](bool has_timeout) {
    return has_timeout ? WaitKind::kStartsOver : WaitKind::kRepairable;
  };
  switch (wait.system_call) {
    case SYS_futex:
      return resumes((arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && arguments[3] != 0);
    case SYS_nanosleep:
      return resumes(true);
    case SYS_clock_nanosleep:
      return resumes((arguments[1] & TIMER_ABSTIME) == 0);
    case SYS_poll:
      return resumes(static_cast<int>(arguments[2]) >= 0);
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_futex_waitv:
      return WaitKind::kResumes;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return fails(static_cast<int>(arguments[3]) >= 0);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
      return fails(arguments[3] != 0);
    case SYS_rt_sigtimedwait:
      return fails(arguments[2] != 0);
    case SYS_semop:
      return fails(false);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_accept:
    case SYS_accept4:
      return KindOfRead(wait, file(static_cast<int>(arguments[0])));
    default:
      return WaitKind::kStartsOver;
  }
}

ThreadSurvey::ThreadSurvey(ProcDir process) : process_(std::move(process)) {
  clock_getcpuclockid(process_.pid(), &cpu_clock_);
  HasRun();
}

std::optional<SurveyedThread> ThreadSurvey::LookAt(pid_t tid) {
  const MonoTime now = Now();
  const std::string status = ReadOfThread(process_, tid, "status");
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
      seen.had_child = seen.had_child || !ReadOfThread(process_, look.tid, "children").empty();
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
  const std::string status = ReadFileAt(process_.fd(), "status").value_or("");
  return (StatusNumber(status, "SigCgt", 16) >> (SIGCHLD - 1) & 1) == 0 &&
         (ReadStatField(process_, StatField::kChildrensFaults) != 0 ||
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
