#include "export/frames/call_tree.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace profd {
namespace {

TEST(CallTree, GivesEachPathOneNumberInTheOrderOfArrival) {
  std::mt19937 random(1);
  CallTree tree;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> expected;
  for (int path = 0; path < 1000; ++path) {
    uint32_t node = 0;
    for (uint32_t depth = random() % 8; depth > 0; --depth) {
      const uint32_t frame = random() % 3;
      const uint32_t child = expected.try_emplace({node, frame}, expected.size() + 1).first->second;
      ASSERT_EQ(tree.Child(node, frame), child);
      ASSERT_EQ(tree[child].parent, node);
      ASSERT_EQ(tree[child].frame, frame);
      node = child;
    }
  }
  EXPECT_EQ(tree.size(), expected.size() + 1);
}

}  // namespace
}  // namespace profd
