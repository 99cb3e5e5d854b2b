#include "collector/heap/whole_core.h"

#include <gtest/gtest.h>

#include <atomic>

#include "base/clock.h"
#include "tests/support/subprocess.h"

namespace profd {
namespace {

cpu_set_t Affinity() {
  cpu_set_t cpus{};
  EXPECT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
  return cpus;
}

int AnotherCpu(int own) {
  const cpu_set_t allowed = Affinity();
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (cpu != own && CPU_ISSET(cpu, &allowed)) return cpu;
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
      cpu_set_t only{};
      CPU_SET(sibling, &only);
      EXPECT_EQ(pthread_setaffinity_np(busy.native_handle(), sizeof(only), &only), 0);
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
  const cpu_set_t before = Affinity();
  {
    const WholeCore core([](int) { return std::vector{CPU_SETSIZE - 1}; });
    const cpu_set_t during = Affinity();
    EXPECT_EQ(CPU_COUNT(&during), 1);
  }
  const cpu_set_t after = Affinity();
  EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

}  // namespace
}  // namespace profd
