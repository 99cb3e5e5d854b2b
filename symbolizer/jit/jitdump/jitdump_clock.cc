#include "symbolizer/jit/jitdump/jitdump_clock.h"

#include <thread>

#include "arch/machine.h"

namespace profd {
namespace {

// A reading is good to about 100 ns, so this gives the rate to a part in 50,000.
constexpr auto kShortestBaseline = std::chrono::milliseconds(5);
constexpr int kTries = 3;

}  // namespace

// The thread may be preempted between two clocks, so the quickest of several tries counts.
JitDumpClock::Reading JitDumpClock::Reading::Take() {
  Reading best;
  Duration quickest = Duration::max();
  for (int i = 0; i < kTries; ++i) {
    const Reading reading = {Now(), ReadCycleCounter(), WallClockOffset()};
    if (const Duration taken = Now() - reading.time; taken < quickest) {
      quickest = taken;
      best = reading;
    }
  }
  return best;
}

void JitDumpClock::Synchronize() {
  std::this_thread::sleep_until(first_.time + kShortestBaseline);
  last_ = Reading::Take();
}

std::optional<MonoTime> JitDumpClock::Convert(uint64_t stamp, MonoTime earliest) const {
  // These hold 64 bits exactly, and cannot overflow.
  using Real = long double;  // NOLINT(google-runtime-float)
  const Real now = ToNanos(last_.time);
  const Real wall_offset = last_.wall_offset.count();
  const Real nanos_per_cycle = (now - ToNanos(first_.time)) / (last_.cycles - first_.cycles);
  const Real reading = stamp;
  std::optional<MonoTime> latest;
  for (const Real nanos : {reading, now - (last_.cycles - reading) * nanos_per_cycle,
                           reading - wall_offset, reading * 1000 - wall_offset}) {
    if (stamp != 0 && nanos >= ToNanos(earliest) && nanos <= now) {
      latest = std::max(latest.value_or(earliest), FromNanos(static_cast<uint64_t>(nanos)));
    }
  }
  return latest;
}

}  // namespace profd
