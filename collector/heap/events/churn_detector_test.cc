#include "collector/heap/events/churn_detector.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace profd {
namespace {

class ChurnDetectorTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kPath = 0x1234;

  // Each period is 20 ms.
  void Run(int periods, int allocated, int freed) {
    for (int period = 0; period < periods; ++period) {
      const int step = churns() ? agent::kChurnRatio : 1;
      for (int i = 0; i < allocated; i += step) detector_.OnAllocation(kPath, churns());
      for (int i = 0; i < freed; i += step) detector_.OnFree(kPath, churns());
      detector_.Review(now_ += std::chrono::milliseconds(20));
    }
  }

  bool churns() const { return std::ranges::count(churning_, kPath) > 0; }

  agent::ChurningPaths churning_{};
  ChurnDetector detector_{churning_};
  MonoTime now_;
};

TEST_F(ChurnDetectorTest, ThinsAPathOnlyOnceItsTotalIsKnown) {
  Run(2, 400, 400);
  EXPECT_FALSE(churns());
  Run(1, 400, 400);
  EXPECT_TRUE(churns());
  Run(100, 400, 400);
  EXPECT_TRUE(churns());
}

TEST_F(ChurnDetectorTest, LeavesASlowPathAlone) {
  Run(1000, 20, 20);
  EXPECT_FALSE(churns());
}

TEST_F(ChurnDetectorTest, LeavesAPathThatKeepsItsBlocksAlone) {
  Run(100, 400, 300);
  EXPECT_FALSE(churns());
}

TEST_F(ChurnDetectorTest, StopsWhenThePathLeaksOrCalmsDown) {
  Run(100, 400, 400);
  Run(1, 400, 0);
  EXPECT_FALSE(churns());
  Run(1, 400, 400);
  EXPECT_TRUE(churns());
  Run(60, 0, 0);
  EXPECT_FALSE(churns());
}

}  // namespace
}  // namespace profd
