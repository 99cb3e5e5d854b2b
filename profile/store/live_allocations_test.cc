#include "profile/store/live_allocations.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

void Allocate(LiveAllocations& live, uint64_t time, VirtualAddress address, VirtualAddress site) {
  const std::vector<StoredFrame> frames = {site};
  live.Add({{}, FromNanos(time), frames, WalkEnd::kComplete, Allocation{100, 1, address}});
}

TEST(LiveAllocations, AWindowHoldsWhatWasAllocatedThenAndIsNotFreed) {
  LiveAllocations live;
  for (uint64_t time = 1; time <= 6; ++time) Allocate(live, time, 16 * time, 1000 + time);
  live.Free(16 * 3);
  live.Free(0xbad);
  EXPECT_EQ(live.bytes(), 500);

  std::vector<LiveBlock> blocks;
  live.CopyTo(blocks, {FromNanos(2), FromNanos(6)});
  live.Clear();
  const Segment segment = *SnapshotOf(blocks).at(0);
  ASSERT_EQ(segment.samples.size(), 3);
  for (size_t i = 0; const uint64_t time : {2, 4, 5}) {
    EXPECT_EQ(segment.allocations[i].address, 16 * time);
    EXPECT_EQ(segment.stacks.LeafOf(segment.samples[i++].stack), 1000 + time);
  }
}

TEST(LiveAllocations, SitesAreSharedAndDoNotOutliveTheirBlocksForLong) {
  LiveAllocations live;
  for (uint64_t block = 1; block <= 100; ++block) Allocate(live, 1, block, 7);
  EXPECT_EQ(live.site_count(), 1);
  for (uint64_t site = 0; site < 10'000; ++site) Allocate(live, 2, 0xabc, site);
  EXPECT_LE(live.site_count(), 2000);
  EXPECT_EQ(live.bytes(), 101 * 100);
}

}  // namespace
}  // namespace profd
