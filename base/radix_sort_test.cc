#include "base/radix_sort.h"

#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

TEST(RadixSort, AgreesWithStdSortWhicheverBitsVary) {
  std::mt19937_64 random(7);
  for (const size_t count : {0, 1, 511, 512, 5000}) {
    for (const uint64_t mask : {0x0UL, 0xffUL, 0x3fffff0UL, 0x8000000000400001UL, ~0UL}) {
      std::vector<uint64_t> items(count);
      for (uint64_t& item : items) item = (random() & mask) ^ 0x7f0000001000;
      std::vector<uint64_t> expected = items;
      std::ranges::sort(expected);
      RadixSort(items, std::identity());
      EXPECT_EQ(items, expected) << count << " items, mask " << mask;
    }
  }
}

}  // namespace
}  // namespace profd
