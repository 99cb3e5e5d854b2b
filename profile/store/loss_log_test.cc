#include "profile/store/loss_log.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

void Record(LossLog& log, uint64_t time, uint64_t ring_full) {
  v1::Losses totals;
  totals.set_ring_full(ring_full);
  log.Record(FromNanos(time), totals);
}

v1::Losses Within(const LossLog& log, uint64_t from, uint64_t until) {
  return log.Within({FromNanos(from), FromNanos(until)});
}

TEST(LossLog, ALossShowsInEveryWindowThatMayHoldItAndNoOther) {
  LossLog log;
  for (uint64_t time = 0; time <= 100; time += 10) Record(log, time, time < 50 ? 0 : 7);
  EXPECT_EQ(Within(log, 0, 40).ring_full(), 0);
  EXPECT_EQ(Within(log, 0, 41).ring_full(), 7);
  EXPECT_EQ(Within(log, 49, 100).ring_full(), 7);
  EXPECT_EQ(Within(log, 50, 100).ring_full(), 0);
}

TEST(LossLog, TotalsSurviveALongHistory) {
  LossLog log;
  for (uint64_t time = 0; time <= 30'000; ++time) Record(log, time, time);
  EXPECT_EQ(Within(log, 0, 30'000).ring_full(), 30'000);
  EXPECT_EQ(Within(log, 29'000, 30'000).ring_full(), 1000);
}

}  // namespace
}  // namespace profd
