#pragma once

#include <array>
#include <random>

#include "base/clock.h"

// A timer with a fixed period keeps step with a program that runs on a timer of its own, and then
// always finds it in the same place, or never running. These are the periods that prevent that.
// Samples still come once in a period on average, and each weighs exactly one period.
namespace profd {

using ClockRandom = std::mt19937_64;

inline constexpr size_t kClocksPerCpu = 8;

// For one CPU: random periods, 4 to 13 times as long, whose rates add up to that of `period`. They
// take no more interrupts than one clock. Each is far from every simple ratio to `period`, and any
// other cycle can lock to only one of them.
std::array<Duration, kClocksPerCpu> CpuClockPeriods(Duration period, ClockRandom& random);

// The kernel starts a clock with a whole period to go, so on average each is half a tick behind. A
// clock of `period` itself makes up for them all if it runs for this long.
constexpr Duration StarterClockTime(Duration period) { return period * (kClocksPerCpu + 1) / 2; }

// A thread can afford only one clock, since each slows its context switches. Its period is about a
// fifth shorter than `period`, at random, and far from every simple ratio to it. With a smaller
// difference, the few ticks of one time slice would all fall in the same part of a cycle.
Duration ThreadClockPeriod(Duration period, ClockRandom& random);

// Drops the extra ticks of such a clock. It drops one from each stretch that has one to spare, at a
// random place, so that the count stays exact and the drops have no rhythm.
class TickThinner {
 public:
  bool Keep(Duration clock_period, Duration period, ClockRandom& random);

 private:
  // The time by which the ticks since the last drop are ahead, and that at which the next is due.
  Duration surplus_{};
  Duration threshold_{-1};
};

}  // namespace profd
