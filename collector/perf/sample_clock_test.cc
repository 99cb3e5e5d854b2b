#include "collector/perf/sample_clock.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace profd {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr auto kPeriods = std::to_array<Duration>(
    {microseconds(50), milliseconds(1), milliseconds(10), std::chrono::seconds(10)});

std::vector<Duration> TicksOfCpu(Duration period, Duration end, ClockRandom& random) {
  std::vector<Duration> ticks;
  for (Duration at = period; at <= std::min(end, StarterClockTime(period)); at += period) {
    ticks.push_back(at);
  }
  for (const Duration clock : CpuClockPeriods(period, random)) {
    for (Duration at = clock; at <= end; at += clock) ticks.push_back(at);
  }
  return ticks;
}

std::vector<Duration> TicksOfThread(Duration period, Duration end, ClockRandom& random) {
  std::vector<Duration> ticks;
  const Duration clock = ThreadClockPeriod(period, random);
  TickThinner thinner;
  for (Duration at = clock; at <= end; at += clock) {
    if (thinner.Keep(clock, period, random)) ticks.push_back(at);
  }
  return ticks;
}

using Ticks = std::vector<Duration> (*)(Duration period, Duration end, ClockRandom& random);

class SampleClockTest : public ::testing::TestWithParam<Ticks> {
 protected:
  ClockRandom random_{7};
};
INSTANTIATE_TEST_SUITE_P(, SampleClockTest, ::testing::Values(TicksOfCpu, TicksOfThread),
                         [](const auto& test) { return test.index == 0 ? "Cpu" : "Thread"; });

TEST_P(SampleClockTest, TheMeanIsThePeriod) {
  for (const Duration period : kPeriods) {
    EXPECT_NEAR(GetParam()(period, 50'000 * period, random_).size(), 50'000, 4);
  }
}

TEST_P(SampleClockTest, ThereIsNoBlindStart) {
  constexpr int kRuns = 100;
  for (const int periods : {2, 4, 6, 8, 12, 20, 50}) {
    double sum = 0;
    for (int run = 0; run < kRuns; ++run) {
      sum +=
          static_cast<double>(GetParam()(milliseconds(1), milliseconds(periods), random_).size());
    }
    EXPECT_NEAR(sum / kRuns, periods, 1);
  }
}

TEST_P(SampleClockTest, NoSimpleMultipleOrFractionOfThePeriodKeepsStep) {
  constexpr int kSamples = 2000;
  const Duration period = milliseconds(1);
  for (int run = 0; run < 5; ++run) {
    const std::vector<Duration> ticks = GetParam()(period, kSamples * period, random_);
    for (const int times : {1, 2, 3, 4, 5, 8, 10, 20}) {
      for (const int parts : {1, 2, 3, 4, 10, 40}) {
        const Duration cycle = period * times / parts;
        const auto in_first_half = std::ranges::count_if(
            ticks, [&](Duration at) { return (at + cycle / 4) % cycle < cycle / 2; });
        EXPECT_NEAR(in_first_half, kSamples / 2.0, 4.5 * std::sqrt(kSamples / 4.0))
            << times << '/' << parts;
      }
    }
  }
}

TEST(ThreadClockPeriod, AFewTicksCoverARoundCycle) {
  ClockRandom random(11);
  for (int run = 0; run < 50; ++run) {
    const Duration clock = ThreadClockPeriod(milliseconds(10), random);
    for (const int cycle_us : {250, 500, 1000, 2000, 2500, 5000, 10'000}) {
      const Duration cycle = microseconds(cycle_us);
      EXPECT_GE(std::min(clock % cycle, cycle - clock % cycle), cycle / 16) << cycle_us;
    }
  }
}

}  // namespace
}  // namespace profd
