#include "engine/accounting/cpu_gap.h"

#include <gmock/gmock.h>

#include <random>

namespace profd {
namespace {

using std::chrono::milliseconds;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr GapRules kRules{.period = milliseconds(1)};

// Sampled at random times, once a millisecond.
CpuLedger::Window Process(int scheduled_ms, int samples) {
  const CpuTally tally{milliseconds(scheduled_ms), milliseconds(samples), scheduled_ms * 1e-6};
  return {tally, tally};
}

std::vector<Duration> GapsOf(const std::vector<CpuLedger::Window>& all, GapRules rules = kRules) {
  return RealGaps(all, rules);
}

TEST(RealGaps, EachProcessIsJudgedByItself) {
  EXPECT_THAT(GapsOf({Process(0, 0), Process(3000, 1300), Process(1000, 960), Process(560, 2840)}),
              ElementsAre(Duration(), milliseconds(1700), Duration(), milliseconds(-2280)));
}

TEST(RealGaps, ManySmallGapsAddUpToARealOne) {
  EXPECT_THAT(GapsOf(std::vector(100, Process(20, 10))), Each(milliseconds(10)));
}

TEST(RealGaps, AKnownLossNeedsNoMargin) {
  EXPECT_THAT(GapsOf({Process(60'000, 59'700)}), ElementsAre(Duration()));
  EXPECT_THAT(GapsOf({Process(60'000, 59'700)}, {milliseconds(1), /*had_losses=*/true}),
              ElementsAre(milliseconds(300)));
}

TEST(RealGaps, AProcessThatRanAndGotNoSampleIsNotIdle) {
  EXPECT_THAT(GapsOf({Process(3, 0)}), ElementsAre(milliseconds(3)));
  EXPECT_THAT(GapsOf({Process(3, 0)}, {milliseconds(10)}), ElementsAre(Duration()));
}

TEST(RealGaps, SamplingErrorIsSeldomTakenForAGap) {
  std::mt19937 random(3);
  int alarms = 0;
  for (int profile = 0; profile < 500; ++profile) {
    std::vector<CpuLedger::Window> all;
    for (const int scheduled : {1, 1, 5, 9, 20, 50, 100, 1000, 10'000}) {
      all.push_back(Process(scheduled, std::poisson_distribution(1.0 * scheduled)(random)));
    }
    alarms += GapsOf(all) != std::vector<Duration>(all.size());
  }
  EXPECT_LE(alarms, 3);
}

}  // namespace
}  // namespace profd
