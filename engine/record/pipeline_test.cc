#include "engine/record/pipeline.h"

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
    pipeline.SetWorkers(1 + random() % 4);
    for (size_t count = random() % 100; count > 0; --count) {
      slots[pipeline.open_slot()] = expected.size();
      expected.push_back(2 * expected.size());
      pipeline.Submit();
    }
    pipeline.Flush();
    ASSERT_EQ(finished, expected);
  }
}

TEST(Pipeline, AllWorkersWorkAtOnceOnABacklog) {
  // As many as Submit takes without working itself. A few would not be worth waking a worker for.
  constexpr int kBacklog = Pipeline::kSlots - 1;
  std::latch all_working(3);
  std::array<int, 3> by_worker{};
  Pipeline pipeline(
      [&](size_t worker, size_t) {
        if (++by_worker[worker] == 1) all_working.arrive_and_wait();
      },
      [](size_t) {});
  pipeline.SetWorkers(3);
  for (int slot = 0; slot < kBacklog; ++slot) pipeline.Submit();
  pipeline.Flush();
  for (const int slots : by_worker) EXPECT_GT(slots, 0);
  EXPECT_EQ(by_worker[0] + by_worker[1] + by_worker[2], kBacklog);
}

}  // namespace
}  // namespace profd
