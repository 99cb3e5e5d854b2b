#include "collector/perf/double_detector.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

std::vector<uint64_t> Closed(const std::vector<std::pair<pid_t, uint64_t>>& records) {
  DoubleDetector detector;
  std::vector<uint64_t> closed;
  for (const auto& [tid, id] : records) {
    if (std::ranges::count(closed, id) > 0) continue;
    if (const std::optional<uint64_t> doubled = detector.Observe(tid, id))
      closed.push_back(*doubled);
  }
  return closed;
}

TEST(DoubleDetector, ClosesTheLaterOfTwoThatTakeTurns) {
  EXPECT_EQ(Closed({{1, 10}, {1, 20}, {1, 10}}), std::vector<uint64_t>{20});
  EXPECT_EQ(Closed({{1, 20}, {1, 10}, {1, 20}}), std::vector<uint64_t>{20});
}

TEST(DoubleDetector, LeavesOnlyTheEarliestOfThree) {
  std::vector<std::pair<pid_t, uint64_t>> records;
  for (int round = 0; round < 4; ++round)
    records.insert(records.end(), {{1, 30}, {1, 10}, {1, 20}});
  EXPECT_EQ(Closed(records), (std::vector<uint64_t>{30, 20}));
}

TEST(DoubleDetector, ThreadsWithTheirOwnEventsAreNotDoubled) {
  EXPECT_TRUE(Closed({{1, 10}, {2, 20}, {1, 10}, {2, 20}, {2, 20}}).empty());
}

TEST(DoubleDetector, AThreadThatTakesOverAnIdIsNotDoubled) {
  EXPECT_TRUE(Closed({{1, 10}, {1, 10}, {1, 20}, {1, 20}, {1, 20}}).empty());
}

}  // namespace
}  // namespace profd
