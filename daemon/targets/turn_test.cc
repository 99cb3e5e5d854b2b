#include "daemon/targets/turn.h"

#include <gtest/gtest.h>

#include <thread>

namespace profd {
namespace {

using std::chrono::milliseconds;

class TurnTest : public ::testing::Test {
 protected:
  // A share that is in debt has no savings, so each charge shows in full.
  TurnTest() {
    for (const auto& share : {outer_, inner_})
      share->Charge(Work::kEvents, std::chrono::hours(1), start_);
  }
  Duration Debt(const Share& share) const { return share.Debt(Work::kEvents, start_); }

  const MonoTime start_ = Now();
  Shares shares_{LimitsFor(1024)};
  std::shared_ptr<Share> outer_ = shares_.Create();
  std::shared_ptr<Share> inner_ = shares_.Create();
};

TEST_F(TurnTest, WorkIsChargedOnce) {
  const Duration before = Debt(*outer_);
  {
    const Turn outer(outer_, Work::kEvents);
    const Turn inner(inner_, Work::kEvents);
    for (const Duration until = CpuTime() + milliseconds(50); CpuTime() < until;) {
    }
  }
  EXPECT_GE(Debt(*inner_) - before, milliseconds(50));
  EXPECT_LT(Debt(*outer_) - before, milliseconds(25));
}

TEST(CostOfWork, AWaitForACpuIsSpreadOverAllWork) {
  std::thread([] {
    const Duration work = milliseconds(1);
    Duration unlucky{};
    Duration lucky{};
    for (int round = 0; round < 1000; ++round) {
      unlucky = CostOfWork(work, 5 * work);
      lucky = CostOfWork(work, work);
    }
    EXPECT_NEAR(unlucky.count(), 3 * work.count(), 0.2e6);
    EXPECT_NEAR(lucky.count(), 3 * work.count(), 0.2e6);
  }).join();
}

TEST_F(TurnTest, WaitingOnATargetIsCharged) {
  const Duration before = Debt(*outer_);
  {
    const Turn turn(outer_, Work::kEvents);
    UnlessStalled({}, [] { return usleep(50'000); });
  }
  EXPECT_GE(Debt(*outer_) - before, milliseconds(50));
}

}  // namespace
}  // namespace profd
