#include "collector/perf/sample_clock.h"

#include <algorithm>
#include <cmath>

namespace profd {
namespace {

double Uniform(double from, double to, ClockRandom& random) {
  return std::uniform_real_distribution(from, to)(random);
}

Duration Scaled(Duration period, double factor) {
  return Duration(std::llround(static_cast<double>(period.count()) * factor));
}

// Against a cycle of 1 / n periods, each tick moves by the distance of n * ratio from a whole
// number. Returns the least such move, among the cycles and harmonics that are likely.
double LeastDrift(double ratio) {
  constexpr int kMaxCyclesPerPeriod = 50;
  double least = 1;
  for (int n = 1; n <= kMaxCyclesPerPeriod; ++n) {
    least = std::min(least, std::abs(std::remainder(n * ratio, 1.0)));
  }
  return least;
}

}  // namespace

std::array<Duration, kClocksPerCpu> CpuClockPeriods(Duration period, ClockRandom& random) {
  // About a period apart, so that the first ticks follow on from the starter's.
  std::array<double, kClocksPerCpu> multiples{};
  double rate = 0;
  for (size_t i = 0; i < kClocksPerCpu; ++i) {
    multiples[i] = static_cast<double>(i) + Uniform(5, 6, random);
    rate += 1 / multiples[i];
  }
  std::array<Duration, kClocksPerCpu> periods{};
  std::ranges::transform(multiples, periods.begin(),
                         [&](double multiple) { return Scaled(period, multiple * rate); });
  return periods;
}

Duration ThreadClockPeriod(Duration period, ClockRandom& random) {
  std::array<double, 32> ratios{};
  for (double& ratio : ratios) ratio = Uniform(0.78, 0.86, random);
  return Scaled(period, std::ranges::max(ratios, {}, LeastDrift));
}

bool TickThinner::Keep(Duration clock_period, Duration period, ClockRandom& random) {
  if (threshold_ < Duration()) threshold_ = Scaled(period, Uniform(0, 1, random));
  surplus_ += period - clock_period;
  if (surplus_ <= threshold_) return true;
  surplus_ -= period;
  threshold_ = Duration(-1);
  return false;
}

}  // namespace profd
