#include "engine/quota/charge_scope.h"

#include <gtest/gtest.h>

#include "engine/testing/scripted_clock.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;

class ChargeScopeTest : public ::testing::Test {
 protected:
  // A quota that is in debt has no savings, so each charge shows in full.
  ChargeScopeTest() {
    for (const auto& quota : {outer_, inner_}) quota->Charge(Work::kEvents, kDebt, start_);
    before_ = outer_->Debt(Work::kEvents, start_);
  }

  // A lone group may take four fifths of the time.
  Duration Charged(const Quota& quota) const {
    return (quota.Debt(Work::kEvents, start_) - before_) * 4 / 5;
  }

  static constexpr Duration kDebt = std::chrono::minutes(1);
  ScriptedClock clock_;
  const MonoTime start_ = clock_.Now();
  QuotaTable quotas_{LimitsFor(1024), clock_};
  std::shared_ptr<Quota> outer_ = quotas_.Create();
  std::shared_ptr<Quota> inner_ = quotas_.Create();
  Duration before_{};
};

TEST_F(ChargeScopeTest, NestedWorkIsChargedOnce) {
  {
    const ChargeScope outer(outer_, Work::kEvents);
    clock_.Work(milliseconds(8));
    const ChargeScope inner(inner_, Work::kEvents);
    clock_.Work(milliseconds(40));
  }
  EXPECT_EQ(Charged(*inner_), milliseconds(40));
  EXPECT_EQ(Charged(*outer_), milliseconds(8));
}

TEST_F(ChargeScopeTest, WaitingOnATargetIsCharged) {
  {
    const ChargeScope charge(outer_, Work::kEvents);
    UnlessStalled({}, [&] {
      clock_.Stall(milliseconds(20));
      return true;
    });
  }
  EXPECT_EQ(Charged(*outer_), milliseconds(20));
}

TEST(WorkClockTest, AWaitForACpuIsSpreadOverAllWork) {
  WorkClock clock(SystemClock());
  const Duration work = milliseconds(1);
  const IoDeadline unused({}, {});
  Duration unlucky{};
  Duration lucky{};
  for (int round = 0; round < 1000; ++round) {
    unlucky = clock.CostOf({work, 5 * work}, unused);
    lucky = clock.CostOf({work, work}, unused);
  }
  EXPECT_NEAR(unlucky.count(), 3 * work.count(), 0.2e6);
  EXPECT_NEAR(lucky.count(), 3 * work.count(), 0.2e6);
}

}  // namespace
}  // namespace profd::testing
