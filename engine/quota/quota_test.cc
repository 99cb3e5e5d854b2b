#include "engine/quota/quota.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr MonoTime kStart = FromNanos(1'000'000'000'000);

class QuotaTest : public ::testing::Test {
 protected:
  // A sample comes each millisecond for ten seconds. Returns the part of that time that they took.
  double PartTaken(Duration cost) {
    Duration taken{};
    int skipped = 0;
    for (MonoTime now = kStart; now < kStart + seconds(10); now += milliseconds(1)) {
      if (std::cmp_less(++skipped, first_->Stride(now))) continue;
      skipped = 0;
      first_->Charge(Work::kSamples, cost, now);
      taken += cost;
    }
    return std::chrono::duration<double>(taken) / seconds(10);
  }

  QuotaTable quotas_{
      {{{.assured = 2, .each = 6, .all = 8}, {.assured = 1, .each = 1, .all = 1}, {}}},
      SystemClock()};
  std::shared_ptr<Quota> first_ = quotas_.Create();
  std::shared_ptr<Quota> second_ = quotas_.Create();
  QuotaLease first_processes_{first_, Resource::kProcesses};
  QuotaLease second_processes_{second_, Resource::kProcesses};
};

TEST_F(QuotaTest, AModestGroupKeepsEverySample) {
  first_processes_.Set(1);
  second_processes_.Set(1);
  EXPECT_DOUBLE_EQ(PartTaken(microseconds(300)), 0.3);
}

TEST_F(QuotaTest, ACostlyGroupIsHeldToItsQuotaAndNoOtherWorkPays) {
  first_processes_.Set(1);
  second_processes_.Set(1);
  EXPECT_NEAR(PartTaken(milliseconds(10)), 0.4, 0.02);
  const MonoTime end = kStart + seconds(10);
  EXPECT_FALSE(first_->IsOverBudget(end));
  EXPECT_EQ(second_->Stride(end), 1);
  EXPECT_GT(quotas_.Create(first_.get())->Stride(end), 1);
  EXPECT_EQ(first_->Stride(end + seconds(1)), 1);
}

TEST_F(QuotaTest, AGroupOnItsOwnGetsMost) {
  first_processes_.Set(1);
  EXPECT_NEAR(PartTaken(milliseconds(10)), 0.88, 0.03);
}

TEST_F(QuotaTest, OthersCannotTakeWhatIsAssured) {
  first_processes_.Set(6);
  EXPECT_FALSE(first_->HasRoom(Resource::kProcesses));
  second_processes_.Set(2);
  EXPECT_FALSE(second_->HasRoom(Resource::kProcesses));
  EXPECT_TRUE(quotas_.Create()->HasRoom(Resource::kProcesses, 2));
  first_processes_.Set(0);
  EXPECT_TRUE(second_->HasRoom(Resource::kProcesses, 4));
}

TEST_F(QuotaTest, AFileCountsUntilItIsClosed) {
  auto file = std::make_shared<int>();
  first_->AddFile(file);
  quotas_.Review(kStart);
  EXPECT_FALSE(first_->HasRoom(Resource::kFiles));
  file.reset();
  quotas_.Review(kStart);
  EXPECT_TRUE(first_->HasRoom(Resource::kFiles));
}

}  // namespace
}  // namespace profd
