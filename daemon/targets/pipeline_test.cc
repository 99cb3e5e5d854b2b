#include "daemon/targets/pipeline.h"

#include <gtest/gtest.h>

#include <latch>
#include <random>

namespace profd {
namespace {

TEST(Pipeline, EverySlotIsWorkedOnOnceAndFinishedInOrder) {
  std::array<int, Pipeline::kSlots> slots{};
  std::vector<int> finished;
  Pipeline pipeline([&](size_t, size_t slot) { slots[slot] *= 2; },
                    [&](size_t slot) { finished.push_back(slots[slot]); });
  std::mt19937 random(1);
  std::vector<int> expected;
  for (int round = 0; round < 50; ++round) {
    pipeline.SetLanes(1 + random() % 4);
    for (size_t count = random() % 100; count > 0; --count) {
      slots[pipeline.open_slot()] = expected.size();
      expected.push_back(2 * expected.size());
      pipeline.Submit();
    }
    pipeline.Settle();
    ASSERT_EQ(finished, expected);
  }
}

TEST(Pipeline, AllLanesWorkAtOnceOnABacklog) {
  // As many as Submit takes without working itself. A few would not be worth waking a lane for.
  constexpr int kBacklog = Pipeline::kSlots - 1;
  std::latch all_working(3);
  std::array<int, 3> by_lane{};
  Pipeline pipeline(
      [&](size_t lane, size_t) {
        if (++by_lane[lane] == 1) all_working.arrive_and_wait();
      },
      [](size_t) {});
  pipeline.SetLanes(3);
  for (int slot = 0; slot < kBacklog; ++slot) pipeline.Submit();
  pipeline.Settle();
  for (const int slots : by_lane) EXPECT_GT(slots, 0);
  EXPECT_EQ(by_lane[0] + by_lane[1] + by_lane[2], kBacklog);
}

}  // namespace
}  // namespace profd
