#include "daemon/targets/share.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr MonoTime kStart = FromNanos(1'000'000'000'000);

class ShareTest : public ::testing::Test {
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

  Shares shares_{{{{.assured = 2, .each = 6, .all = 8}, {.assured = 1, .each = 1, .all = 1}, {}}}};
  std::shared_ptr<Share> first_ = shares_.Create();
  std::shared_ptr<Share> second_ = shares_.Create();
  Claim first_processes_{first_, Resource::kProcesses};
  Claim second_processes_{second_, Resource::kProcesses};
};

TEST_F(ShareTest, AModestSeriesKeepsEverySample) {
  first_processes_.Set(1);
  second_processes_.Set(1);
  EXPECT_DOUBLE_EQ(PartTaken(microseconds(300)), 0.3);
}

TEST_F(ShareTest, ACostlySeriesIsHeldToItsShareAndNoOtherWorkPays) {
  first_processes_.Set(1);
  second_processes_.Set(1);
  EXPECT_NEAR(PartTaken(milliseconds(10)), 0.4, 0.02);
  const MonoTime end = kStart + seconds(10);
  EXPECT_FALSE(first_->IsInHaste(end));
  EXPECT_EQ(second_->Stride(end), 1);
  EXPECT_GT(shares_.Create(first_.get())->Stride(end), 1);
  EXPECT_EQ(first_->Stride(end + seconds(1)), 1);
}

TEST_F(ShareTest, ASeriesOnItsOwnGetsMost) {
  first_processes_.Set(1);
  EXPECT_NEAR(PartTaken(milliseconds(10)), 0.88, 0.03);
}

TEST_F(ShareTest, OthersCannotTakeWhatIsAssured) {
  first_processes_.Set(6);
  EXPECT_FALSE(first_->HasRoom(Resource::kProcesses));
  second_processes_.Set(2);
  EXPECT_FALSE(second_->HasRoom(Resource::kProcesses));
  EXPECT_TRUE(shares_.Create()->HasRoom(Resource::kProcesses, 2));
  first_processes_.Set(0);
  EXPECT_TRUE(second_->HasRoom(Resource::kProcesses, 4));
}

TEST_F(ShareTest, AFileCountsUntilItIsClosed) {
  auto file = std::make_shared<int>();
  first_->AddFile(file);
  shares_.Review(kStart);
  EXPECT_FALSE(first_->HasRoom(Resource::kFiles));
  file.reset();
  shares_.Review(kStart);
  EXPECT_TRUE(first_->HasRoom(Resource::kFiles));
}

}  // namespace
}  // namespace profd
