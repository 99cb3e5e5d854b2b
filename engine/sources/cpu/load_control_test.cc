#include "engine/sources/cpu/load_control.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono::milliseconds;

class LoadControlTest : public ::testing::Test {
 protected:
  void Pass(int seconds, uint64_t lost_of_1000, Duration walk_time = {}) {
    for (int second = 0; second < seconds; ++second) {
      reading_ = {reading_.time + std::chrono::seconds(1), reading_.taken + 1000,
                  reading_.lost + lost_of_1000, reading_.walk_time + walk_time};
      control_.Observe(reading_);
    }
  }

  LoadControl::Reading reading_;
  LoadControl control_{4, {}};
};

TEST_F(LoadControlTest, OnlyLastingLossLowersTheRate) {
  Pass(2, 900);
  Pass(60, 5);
  EXPECT_EQ(control_.slowdown(), 1);
  Pass(6, 50);
  EXPECT_EQ(control_.slowdown(), 4);
  Pass(20, 0);
  EXPECT_EQ(control_.slowdown(), 1);
}

TEST_F(LoadControlTest, ARelapseIsTriedAgainLater) {
  Pass(3, 50);
  Pass(10, 0);
  Pass(3, 50);
  Pass(19, 0);
  EXPECT_EQ(control_.slowdown(), 2);
  Pass(1, 0);
  EXPECT_EQ(control_.slowdown(), 1);
}

TEST_F(LoadControlTest, WorkersFollowTheLoadWithoutFlapping) {
  Pass(1, 0, milliseconds(150));
  EXPECT_EQ(control_.workers(), 1);
  Pass(1, 0, milliseconds(250));
  EXPECT_EQ(control_.workers(), 2);
  Pass(1, 0, milliseconds(150));
  EXPECT_EQ(control_.workers(), 2);
  Pass(1, 0, milliseconds(3000));
  EXPECT_EQ(control_.workers(), 4);
  Pass(1, 0, milliseconds(10));
  EXPECT_EQ(control_.workers(), 1);
}

}  // namespace
}  // namespace profd
