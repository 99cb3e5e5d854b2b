#include "profile/stack_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace profd {
namespace {

TEST(StackTable, GivesEachPathOneNumberInTheOrderOfArrival) {
  std::mt19937 random(1);
  v1::Stacks stacks;
  StackTable table(stacks);
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> expected;
  for (int path = 0; path < 1000; ++path) {
    uint32_t node = 0;
    for (uint32_t depth = random() % 8; depth > 0; --depth) {
      const uint32_t frame = random() % 3;
      const uint32_t child = expected.try_emplace({node, frame}, expected.size() + 1).first->second;
      ASSERT_EQ(table.Push(node, frame), child);
      ASSERT_EQ(stacks.callers(child - 1), node);
      ASSERT_EQ(stacks.location(child - 1), frame);
      node = child;
    }
  }
  EXPECT_EQ(stacks.callers_size(), expected.size());
}

}  // namespace
}  // namespace profd
