#include "engine/accounting/cpu_ledger.h"

#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

using std::chrono::milliseconds;

TimeRange Range(int from_ms, int until_ms) {
  return {MonoTime(milliseconds(from_ms)), MonoTime(milliseconds(until_ms))};
}

CpuTally Tally(int scheduled_ms, int sampled_ms) {
  return {milliseconds(scheduled_ms), milliseconds(sampled_ms)};
}

TEST(CpuLedger, APartOfAnIntervalIsJudgedByAllOfItAndGetsItsShare) {
  CpuLedger ledger;
  ledger.Add(Range(1000, 2000), Tally(800, 400));
  const CpuLedger::Window quarter = ledger.Within(Range(1250, 1500));
  EXPECT_EQ(quarter.measured.gap(), milliseconds(400));
  EXPECT_EQ(quarter.estimated.gap(), milliseconds(100));
  EXPECT_EQ(ledger.Within({}).estimated.gap(), milliseconds(400));
}

TEST(CpuLedger, NothingSpillsIntoTheTimeBetweenEntries) {
  CpuLedger ledger;
  ledger.Add(Range(1000, 2000), Tally(800, 0));
  ledger.Add(Range(9000, 10'000), Tally(500, 0));
  for (const TimeRange idle : {Range(0, 1000), Range(2000, 9000), Range(10'000, 11'000)}) {
    EXPECT_TRUE(ledger.Within(idle).measured.empty());
  }
  EXPECT_EQ(ledger.Within(Range(5000, 10'000)).estimated.gap(), milliseconds(500));
}

TEST(CpuLedger, ALateEntryIsNotLost) {
  CpuLedger ledger;
  ledger.Add(Range(1000, 2000), Tally(100, 0));
  ledger.Add(Range(2000, 1900), Tally(50, 0));
  EXPECT_EQ(ledger.Within(Range(1000, 2000)).estimated.gap(), milliseconds(150));
}

TEST(CpuLedger, MergingKeepsEachEntryInItsTime) {
  CpuLedger parent;
  CpuLedger child;
  parent.Add(Range(1000, 3000), Tally(200, 0));
  child.Add(Range(2000, 4000), Tally(1000, 0));
  parent.Merge(child);
  EXPECT_EQ(parent.Within(Range(1000, 2000)).estimated.gap(), milliseconds(100));
  EXPECT_EQ(parent.Within(Range(2000, 3000)).estimated.gap(), milliseconds(600));
  EXPECT_EQ(parent.Within(Range(3000, 4000)).estimated.gap(), milliseconds(500));
}

TEST(CpuLedger, AnOldGapKeepsItsPlaceInBoundedMemory) {
  std::minstd_rand random(1);
  CpuLedger ledger;
  for (int second = 0; second < 20'000; ++second) {
    const bool is_blind = second >= 600 && second < 610;
    ledger.Add(Range(1000 * second, 1000 * second + 1000),
               Tally(1000, is_blind ? 0 : 997 + static_cast<int>(random() % 7)));
    ASSERT_LT(ledger.rows(), CpuLedger::kMaxRows);
  }
  const auto gap_ms = [&](TimeRange window) {
    return ledger.Within(window).estimated.gap() / milliseconds(1);
  };
  EXPECT_NEAR(gap_ms(Range(600'000, 610'000)), 10'000, 100);
  EXPECT_NEAR(gap_ms(Range(500'000, 600'000)), 0, 100);
  EXPECT_EQ(ledger.Within({}).estimated.scheduled, std::chrono::seconds(20'000));
}

}  // namespace
}  // namespace profd
