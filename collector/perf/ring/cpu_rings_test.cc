#include "collector/perf/ring/cpu_rings.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

size_t Mebibytes(size_t cpus, int period_us) {
  return PreferredRingBytes(cpus, std::chrono::microseconds(period_us)) >> 20;
}

TEST(CpuRings, GrowWithTheRateWithinABudgetForAllCpus) {
  EXPECT_EQ(Mebibytes(2, 10'000), 8);
  EXPECT_EQ(Mebibytes(2, 1000), 8);
  EXPECT_EQ(Mebibytes(2, 100), 32);
  EXPECT_EQ(Mebibytes(2, 50), 64);
  EXPECT_EQ(Mebibytes(32, 50), 8);
  EXPECT_EQ(Mebibytes(128, 1000), 2);
  EXPECT_EQ(Mebibytes(512, 50), 2);
}

}  // namespace
}  // namespace profd
