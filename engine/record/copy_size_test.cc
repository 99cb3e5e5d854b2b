#include "engine/record/copy_size.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

constexpr uint32_t kKibi = 1024;
constexpr MonoTime kStart{};
constexpr MonoTime kLater = kStart + std::chrono::seconds(11);

TEST(CopySizeTest, GrowsAtOnceAsFarAsIsAffordable) {
  CopySize size(kStart);
  size.NoteWalk(32 * kKibi, /*was_cut=*/true);
  ASSERT_TRUE(size.may_change(kStart));
  EXPECT_EQ(size.Choose(32 * kKibi, 64 * kKibi, kStart), 64 * kKibi);
  EXPECT_FALSE(size.may_change(kLater));
}

TEST(CopySizeTest, ShrinksOnlyOnLongEvidenceAndLeavesRoom) {
  CopySize size(kStart);
  for (int i = 0; i < 2000; ++i) size.NoteWalk(i == 7 ? 9 * kKibi : kKibi, /*was_cut=*/false);
  EXPECT_FALSE(size.may_change(kStart + std::chrono::seconds(2)));
  ASSERT_TRUE(size.may_change(kLater));
  EXPECT_EQ(size.Choose(64 * kKibi, 64 * kKibi, kLater), 32 * kKibi);
}

}  // namespace
}  // namespace profd
