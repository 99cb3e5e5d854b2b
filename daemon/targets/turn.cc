#include "daemon/targets/turn.h"

#include <algorithm>

namespace profd {
namespace {

// A shorter stretch is taken to have been all work, which spares a system call.
constexpr auto kShortStretch = std::chrono::microseconds(200);

constexpr Duration kRecentWork = std::chrono::milliseconds(40);
// Beyond this, the daemon was stopped.
constexpr Duration kLongestWaitForACpu = std::chrono::milliseconds(30);
constexpr int kMostInflation = 16;

struct WorkClock {
  MonoTime read_at;
  Duration worked{};
  // What the thread's CPU time should be by now.
  Duration cpu{};
  Duration charged{};
  // These fade. A thread starts as if it had had a CPU to itself.
  Duration recently_worked = kRecentWork / 4;
  Duration recently_elapsed = kRecentWork / 4;
};
thread_local WorkClock work_clock;

}  // namespace

Duration TimeWorked(MonoTime now) {
  WorkClock& clock = work_clock;
  const Duration stretch = now - std::exchange(clock.read_at, now);
  if (stretch < kShortStretch) {
    clock.cpu += stretch;
    return clock.worked += stretch;
  }
  const Duration before = std::exchange(clock.cpu, CpuTime());
  return clock.worked += std::clamp(clock.cpu - before, Duration(), stretch);
}

Duration CostOfWork(Duration worked, Duration elapsed) {
  WorkClock& clock = work_clock;
  clock.recently_worked += worked;
  clock.recently_elapsed +=
      std::clamp(elapsed, worked, kMostInflation * worked + kLongestWaitForACpu);
  const double inflation =
      std::chrono::duration<double>(clock.recently_elapsed) / clock.recently_worked;
  if (clock.recently_worked > kRecentWork) {
    clock.recently_worked /= 2;
    clock.recently_elapsed /= 2;
  }
  return std::chrono::duration_cast<Duration>(worked * std::min<double>(inflation, kMostInflation));
}

Turn::Turn(std::shared_ptr<Share> share, Work work)
    : share_(std::move(share)), work_(work), charged_before_(work_clock.charged) {}

Turn::~Turn() {
  const MonoTime now = Now();
  const Duration by_inner_turns = work_clock.charged - charged_before_;
  const Duration worked = TimeWorked(now) - worked_before_ - by_inner_turns;
  work_clock.charged += worked;
  // Its own waits cannot be told from those of the inner turns.
  const Duration elapsed =
      by_inner_turns > Duration() ? worked : now - started_ - patience_.waited();
  // A quick call on a helper thread is in both.
  share_->Charge(work_, std::max(CostOfWork(worked, elapsed), patience_.waited()), now);
}

bool Turn::is_over() const {
  return std::max(TimeWorked(Now()) - worked_before_, patience_.waited()) > share_->longest_turn();
}

}  // namespace profd
