#include "symbolizer/elf/parsing/range_map.h"

#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

TEST(RangeMapTest, AgreesWithASearchOfEveryRange) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<RangeMap<int>::Entry> entries;
    for (int i = 0; i < 12; ++i) {
      const uint64_t start = random() % 80;
      entries.push_back({{start, start + random() % 15}, i});
    }
    const RangeMap<int> map(entries);
    for (uint64_t address = 0; address < 100; ++address) {
      const RangeMap<int>::Entry* expected = nullptr;
      for (const auto& entry : entries) {
        if (!entry.range.Contains(address)) continue;
        if (expected == nullptr || entry.range.start < expected->range.start) expected = &entry;
      }
      const auto* found = map.Find(address);
      ASSERT_EQ(found ? found->value : -1, expected ? expected->value : -1);
      ASSERT_TRUE(found == nullptr || found->range.Contains(address));
    }
  }
}

}  // namespace
}  // namespace profd
