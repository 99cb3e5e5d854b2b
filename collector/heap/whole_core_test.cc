#include "collector/heap/whole_core.h"

#include <gtest/gtest.h>

#include <atomic>

#include "base/clock.h"
#include "tests/support/subprocess.h"

namespace profd {
namespace {

int AnotherCpu(int own) {
  const std::vector<int> allowed = AllowedCpus();
  EXPECT_FALSE(allowed.empty());
  for (const int cpu : allowed) {
    if (cpu != own) return cpu;
  }
  return -1;
}

// Any other CPU stands in for the sibling, since not every machine has hyperthreads.
TEST(WholeCore, ABusyThreadOnTheSiblingWaits) {
  if (AnotherCpu(sched_getcpu()) < 0) GTEST_SKIP() << "it needs two CPUs";
  std::atomic<uint64_t> laps = 0;
  std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ++laps;
  });
  constexpr int kTrials = 50;
  int disturbed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const WholeCore core([&](int own) {
      const int sibling = AnotherCpu(own);
      EXPECT_TRUE(PinThread(busy.native_handle(), sibling));
      testing::WaitUntil("a lap", [&, before = laps.load()] { return laps != before; });
      return std::vector{sibling};
    });
    const uint64_t before = laps;
    const MonoTime end = Now() + std::chrono::microseconds(10);
    while (Now() < end) continue;
    disturbed += laps != before;
  }
  EXPECT_LE(disturbed, kTrials / 10);
}

TEST(WholeCore, DoesWithoutAForbiddenSiblingAndUnpinsItsThread) {
  const std::vector<int> before = AllowedCpus();
  ASSERT_FALSE(before.empty());
  {
    const WholeCore core([](int) { return std::vector{CPU_SETSIZE - 1}; });
    EXPECT_EQ(AllowedCpus().size(), 1);
  }
  EXPECT_EQ(AllowedCpus(), before);
}

}  // namespace
}  // namespace profd
