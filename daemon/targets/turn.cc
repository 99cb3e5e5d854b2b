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
  // By all turns so far.
  Turn::Spent charged;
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

Duration CostOfWork(Duration worked, Duration elapsed, const Patience& patience) {
  const Duration longest = kMostInflation * (worked + patience.waited()) + kLongestWaitForACpu;
  elapsed = std::clamp(elapsed, worked, longest);
  if (patience.waited() > Duration()) return elapsed;
  WorkClock& clock = work_clock;
  clock.recently_worked += worked;
  clock.recently_elapsed += elapsed;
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
  const Spent& all = work_clock.charged;
  const Spent own{TimeWorked(now) - worked_before_ - (all.worked - charged_before_.worked),
                  now - started_ - (all.elapsed - charged_before_.elapsed)};
  work_clock.charged = {all.worked + own.worked, all.elapsed + own.elapsed};
  share_->Charge(work_, CostOfWork(own.worked, own.elapsed, patience_), now);
}

bool Turn::is_over() const {
  return std::max(TimeWorked(Now()) - worked_before_, patience_.waited()) > share_->longest_turn();
}

}  // namespace profd
