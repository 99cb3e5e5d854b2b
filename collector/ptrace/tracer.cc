#include "collector/ptrace/tracer.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/io/io_deadline.h"
#include "collector/proc/process_memory.h"

namespace profd {
namespace {

// A runnable thread stops once it gets a CPU. One in an uninterruptible wait may take for ever.
constexpr auto kTimeout = std::chrono::milliseconds(50);
constexpr auto kTimeoutAtExit = std::chrono::seconds(1);
// In case another thread of profd takes the signal.
constexpr auto kLongestWaitForNews = std::chrono::milliseconds(2);

// The event is left in place: taking it would take the signal that the thread is about to get, and
// that would be lost if profd died then.
constexpr int kAnyTracee = WNOHANG | __WALL | __WNOTHREAD;
constexpr int kPeek = kAnyTracee | WSTOPPED | WEXITED | WNOWAIT;

void AwaitChildSignal(Duration limit) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec timeout{limit / std::chrono::seconds(1),
                         (limit % std::chrono::seconds(1)).count()};
  if (limit > Duration()) sigtimedwait(&child, nullptr, &timeout);
}

}  // namespace

Tracer::~Tracer() {
  const MonoTime deadline = Now() + kTimeoutAtExit;
  while (!slow_.empty() && Now() < deadline) AwaitNews(deadline);
}

std::optional<Tracer::Copy> Tracer::Take(const Subject& subject, size_t stack_bytes) {
  // A seize waits for an exec to end, and an exec waits for the tracer to reap the other threads.
  const auto is_in_the_way = [&](const Subject& slow) {
    return slow.tid == subject.tid || (slow.pid == subject.pid && slow.tid != slow.pid);
  };
  if (std::ranges::any_of(slow_, is_in_the_way)) return std::nullopt;
  stack_.resize(stack_bytes);
  if (ptrace(PTRACE_SEIZE, subject.tid, nullptr, nullptr) != 0) return std::nullopt;
  // An exec gives the thread its process's id.
  if (ptrace(PTRACE_INTERRUPT, subject.tid, nullptr, nullptr) != 0) {
    ptrace(PTRACE_INTERRUPT, subject.pid, nullptr, nullptr);
  }
  const MonoTime deadline = Now() + kTimeout;
  std::optional<Copy> copy;
  while (!TryRelease(subject, &copy)) {
    if (Now() >= deadline) {
      slow_.push_back(subject);
      break;
    }
    AwaitNews(deadline);
  }
  return copy;
}

bool Tracer::TryRelease(const Subject& subject, std::optional<Copy>* copy) {
  siginfo_t event{};
  if (waitid(P_PID, subject.tid, &event, kPeek) != 0 &&
      waitid(P_PID, subject.pid, &event, kPeek) != 0) {
    return true;
  }
  const pid_t tid = event.si_pid;
  if (tid == 0) return false;
  if (event.si_code != CLD_TRAPPED && event.si_code != CLD_STOPPED) {
    // Its parent learns of the exit only once the tracer has.
    if (tid != subject.pid || !subject.is_own_child)
      waitid(P_PID, tid, &event, kAnyTracee | WEXITED);
    return true;
  }

  const bool is_for_signal = event.si_status >> 8 == 0;
  const int signal = event.si_status & 0xff;
  const bool is_job_control = !is_for_signal && signal != SIGTRAP;
  const std::optional<StoppedThread> thread = StoppedThread::Read(tid);
  if (thread && !is_job_control) {
    thread->RestartCall(subject.confined);
    if (copy != nullptr && tid == subject.tid) {
      ThreadState state{.registers = thread->registers()};
      // The thread is stopped, and must not wait for a helper.
      const DirectCalls direct;
      const size_t size = ProcessMemory(tid).Read(state.registers[kStackPointer], stack_);
      state.stack = Bytes(stack_).first(size);
      state.stack_cut = size == stack_.size();
      *copy = Copy{Now(), *thread, state};
    }
  }
  // This fails if the thread was killed in its stop. Its exit is then the next event.
  return ptrace(PTRACE_DETACH, tid, nullptr, static_cast<intptr_t>(is_for_signal ? signal : 0)) ==
         0;
}

void Tracer::AwaitNews(MonoTime deadline) {
  AwaitChildSignal(std::min<Duration>(deadline - Now(), kLongestWaitForNews));
  std::erase_if(slow_, [&](const Subject& subject) { return TryRelease(subject, nullptr); });
}

void Tracer::SleepUntil(MonoTime time) {
  do {
    slow_.empty() ? AwaitChildSignal(time - Now()) : AwaitNews(time);
  } while (Now() < time);
}

}  // namespace profd
