#include "collector/threads/stolen_time.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono::milliseconds;

TEST(StolenTimeTest, AThreadLosesInProportionToItsPartOfTheWork) {
  const HostTimes before = HostTimes::Parse("cpu  100 0 50 900 7 0 0 3 0 0\ncpu0 1 2 3\n");
  const HostTimes after = HostTimes::Parse("cpu  130 0 60 950 9 0 0 13 0 0\ncpu0 1 2 3\n");
  EXPECT_EQ(after.StolenFrom(milliseconds(100), before), milliseconds(25));
  // The host's counts are coarse, and no thread loses more than all did.
  EXPECT_EQ(after.StolenFrom(milliseconds(800), before), milliseconds(100));
  EXPECT_EQ(after.StolenFrom({}, before), Duration());
  EXPECT_EQ(HostTimes::Parse("").StolenFrom(milliseconds(100), before), Duration());
}

}  // namespace
}  // namespace profd
