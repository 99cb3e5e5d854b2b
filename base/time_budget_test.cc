#include "base/time_budget.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr MonoTime kStart(std::chrono::hours(1));

TEST(TimeBudgetTest, WorkAtAQuarterOfTheTimeIsFollowedByThreeTimesAsMuchRest) {
  TimeBudget budget;
  budget.Charge(milliseconds(10), kStart, {.rate = 0.25});
  EXPECT_EQ(budget.paid_until(), kStart + milliseconds(30));
}

TEST(TimeBudgetTest, SavingsPayForOneBurstHoweverLongItWasIdle) {
  const TimeBudget::Terms terms{.rate = 0.25, .savings = milliseconds(30)};
  TimeBudget budget;
  budget.Charge(milliseconds(10), kStart, terms);
  EXPECT_EQ(budget.paid_until(), kStart);
  budget.Charge(milliseconds(10), kStart + milliseconds(10), terms);
  EXPECT_EQ(budget.paid_until(), kStart + milliseconds(40));
}

}  // namespace
}  // namespace profd
