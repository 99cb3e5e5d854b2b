#include "daemon/targets/turn.h"

#include <algorithm>

namespace profd {
namespace {

// A shorter stretch is taken to have been all work, which spares a system call.
constexpr auto kShortStretch = std::chrono::microseconds(200);

struct WorkClock {
  MonoTime read_at;
  Duration worked{};
  // What the thread's CPU time should be by now.
  Duration cpu{};
  Duration charged{};
};
thread_local WorkClock work_clock;

Duration Uncharged(MonoTime now) { return TimeWorked(now) - work_clock.charged; }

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

Turn::Turn(std::shared_ptr<Share> share, Work work)
    : share_(std::move(share)), work_(work), uncharged_before_(Uncharged(started_)) {}

Turn::~Turn() {
  const MonoTime now = Now();
  share_->Charge(work_, Cost(now), now);
  work_clock.charged += Uncharged(now) - uncharged_before_;
}

// A quick call on a helper thread is in both.
Duration Turn::Cost(MonoTime now) const {
  return std::max(Uncharged(now) - uncharged_before_, patience_.waited());
}

}  // namespace profd
