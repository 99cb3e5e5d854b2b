#include "collector/perf/sample_clock.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace profd {
namespace {

double Uniform(double from, double to, ClockRandom& random) {
  return std::uniform_real_distribution(from, to)(random);
}

Duration Scaled(Duration period, double factor) {
  return Duration(std::llround(static_cast<double>(period.count()) * factor));
}

// Against a cycle of 1 / n periods, each tick moves on by the distance of n * ratio from a whole
// number. This is the least such move. No ratio makes them all large, so the round cycles that
// people choose count ten times as much, and the simplest twice that.
double LeastDrift(double ratio) {
  constexpr int kMaxCyclesPerPeriod = 50;
  double least = 1;
  for (int n = 1; n <= kMaxCyclesPerPeriod; ++n) {
    const double allowance = n <= 3 ? 0.5 : 200 % n == 0 ? 1 : 10;
    const double fraction = n * ratio - static_cast<int>(n * ratio);
    least = std::min(least, std::min(fraction, 1 - fraction) * allowance);
  }
  return least;
}

// Of some random numbers in a range, the one with the highest score.
template <typename Score>
double BestOf(int candidates, double from, double to, ClockRandom& random, Score score) {
  std::pair<double, double> best;
  for (int i = 0; i < candidates; ++i) {
    const double candidate = Uniform(from, to, random);
    best = std::max(best, {score(candidate), candidate});
  }
  return best.second;
}

}  // namespace

std::array<Duration, kClocksPerCpu> CpuClockPeriods(Duration period, ClockRandom& random) {
  constexpr int kCandidates = 32;
  std::array<Duration, kClocksPerCpu> periods{};
  double rate_left = 1;
  // About a period apart, so that their first ticks follow on from the starter's.
  for (size_t i = 2; i < kClocksPerCpu; ++i) {
    const double least = 4.6 + static_cast<double>(i);
    const double multiple = BestOf(kCandidates, least, least + 1, random, LeastDrift);
    periods[i] = Scaled(period, multiple);
    rate_left -= 1 / multiple;
  }
  // The last two share what is left.
  const auto partner = [&](double multiple) { return 1 / (rate_left - 1 / multiple); };
  const double multiple = BestOf(4 * kCandidates, 5.7, 6.7, random, [&](double candidate) {
    return std::min(LeastDrift(candidate), LeastDrift(partner(candidate)));
  });
  periods[1] = Scaled(period, multiple);
  periods[0] = Scaled(period, partner(multiple));
  return periods;
}

Duration ThreadClockPeriod(Duration period, ClockRandom& random) {
  return Scaled(period, BestOf(200, 0.78, 0.88, random, LeastDrift));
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
