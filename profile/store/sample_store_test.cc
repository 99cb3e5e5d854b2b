#include "profile/store/sample_store.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace profd {
namespace {

using Frames = std::vector<StoredFrame>;

// Few distinct addresses, so that stacks share much and branch often.
Frames RandomStack(uint64_t seed) {
  std::minstd_rand random(seed + 1);
  Frames frames(1 + random() % 12);
  for (StoredFrame& frame : frames) frame = 1 + random() % 3;
  return frames;
}

Frames NodesOf(const Segment& segment, const StoredSample& sample) {
  Frames nodes;
  for (uint32_t stack = sample.stack; stack != 0; stack = segment.stacks.CallersOf(stack)) {
    nodes.push_back(segment.stacks.LeafOf(stack));
  }
  return nodes;
}

TEST(StackInterner, EqualStacksShareANumberAndOthersDoNot) {
  StackTree tree;
  StackInterner interner;
  std::map<Frames, uint32_t> numbers;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Frames nodes;
    const Frames frames = RandomStack(seed);
    const uint64_t root = seed % 2;
    const uint32_t stack = interner.Intern(tree, root, frames);
    for (uint32_t at = stack; at != 0; at = tree.CallersOf(at)) nodes.push_back(tree.LeafOf(at));
    ASSERT_EQ(nodes.back(), root);
    ASSERT_EQ(Frames(nodes.begin(), nodes.end() - 1), frames);
    for (uint32_t at = stack; at != 0; at = tree.CallersOf(at), nodes.erase(nodes.begin())) {
      ASSERT_EQ(numbers.try_emplace(nodes, at).first->second, at);
    }
  }
}

TEST(StackInterner, NoFramePassesForALink) {
  StackTree tree;
  StackInterner interner;
  const uint64_t kernel = 0xffffffff81000000;
  const uint32_t stack = interner.Intern(tree, 7, Frames{kernel, 0x8000000000000001, 5});
  EXPECT_EQ(tree.LeafOf(stack), kernel);
  EXPECT_EQ(tree.LeafOf(tree.CallersOf(tree.CallersOf(stack))), 5);
}

TEST(SampleStore, KeepsTheNewestSamplesWholeWithinItsCapacity) {
  constexpr size_t kCapacity = 64 * 1024;
  constexpr uint64_t kCount = 20'000;
  SampleStore store(kCapacity);
  for (uint64_t time = 0; time < kCount; ++time) {
    store.Add({{.process = ProcessKey{time % 3}},
               FromNanos(time),
               RandomStack(time),
               WalkEnd::kCopyLimit});
    ASSERT_LE(store.bytes(), kCapacity);
  }
  EXPECT_EQ(store.stored() + store.aged_out(), kCount);
  EXPECT_GT(store.stored(), 500);

  uint64_t time = store.aged_out();
  EXPECT_EQ(store.HistoryOf(GroupKey{0}).complete_since, FromNanos(time));
  for (const auto& segment : store.TakeSnapshot({})) {
    for (const StoredSample& sample : segment->samples) {
      Frames expected = RandomStack(time);
      expected.push_back(time % 3);
      ASSERT_EQ(NodesOf(*segment, sample), expected);
      ASSERT_EQ(segment->contexts[sample.context].process, ProcessKey{time % 3});
      ASSERT_EQ(sample.time, FromNanos(time++));
    }
  }
  EXPECT_EQ(time, kCount);
}

// ProcessGroup 0 takes a sample at every tick, 1 at every 10th, and 2 to 9 at every 10,000th.
TEST(SampleStore, ABusySeriesLeavesTheOthersTheirHistory) {
  constexpr size_t kCapacity = 512 * 1024;
  SampleStore store(kCapacity);
  std::map<GroupKey, std::vector<uint64_t>> added;
  for (uint64_t time = 0; time < 100'000; ++time) {
    const ProcessKey process{time % 10 == 1 ? 1 : (time % 10'000 < 10 ? time % 10 : 0)};
    const auto group = static_cast<GroupKey>(process);
    store.Add({{.process = process, .group = group}, FromNanos(time), RandomStack(time)});
    added[group].push_back(time);
    ASSERT_LE(store.bytes(), kCapacity);
  }
  std::map<GroupKey, std::vector<uint64_t>> kept;
  MonoTime previous;
  for (const auto& segment : store.TakeSnapshot({})) {
    for (const StoredSample& sample : segment->samples) {
      ASSERT_GE(sample.time, std::exchange(previous, sample.time));
      const GroupKey group = segment->contexts[sample.context].group;
      Frames expected = RandomStack(ToNanos(sample.time));
      expected.push_back(static_cast<uint64_t>(group));
      ASSERT_EQ(NodesOf(*segment, sample), expected);
      kept[group].push_back(ToNanos(sample.time));
    }
  }
  for (auto& [group, times] : added) {
    const SampleStore::History history = store.HistoryOf(group);
    EXPECT_EQ(
        std::erase_if(times, [&](uint64_t it) { return it < ToNanos(history.complete_since); }),
        history.aged_out);
    EXPECT_EQ(kept[group], times);
    EXPECT_EQ(history.aged_out == 0, group >= GroupKey{2}) << static_cast<int>(group);
  }
  EXPECT_LT(store.HistoryOf(GroupKey{1}).complete_since,
            store.HistoryOf(GroupKey{0}).complete_since);
  EXPECT_EQ(store.stored() + store.aged_out(), 100'000);
}

TEST(SampleStore, AnEndedSeriesLeavesInTheEnd) {
  SampleStore store(64 * 1024);
  uint64_t time = 0;
  for (; time < 100; ++time) store.Add({{.group = GroupKey{1}}, FromNanos(time), Frames{1}});
  for (; time < 10'000; ++time) store.Add({{.group = GroupKey{2}}, FromNanos(time), Frames{1}});
  EXPECT_TRUE(store.Holds(GroupKey{1}));
  for (; time < 200'000; ++time) store.Add({{.group = GroupKey{2}}, FromNanos(time), Frames{1}});
  EXPECT_FALSE(store.Holds(GroupKey{1}));
}

TEST(SampleStore, ASpanIsFoundFarFromItsSamplesTime) {
  SampleStore store(1 << 20);
  store.Add({.context = {},
             .time = FromNanos(10),
             .frames = Frames{1},
             .span = TimeRange{FromNanos(5), FromNanos(60'000'000'000)}});
  EXPECT_EQ(store.TakeSnapshot({FromNanos(5), FromNanos(6)}).size(), 1);
  EXPECT_EQ(store.TakeSnapshot({.from = FromNanos(59'000'000'000)}).size(), 1);
  EXPECT_EQ(store.TakeSnapshot({.from = FromNanos(60'000'000'000)}).size(), 0);
}

TEST(SampleStore, HistoryIsCompleteOnlyAfterTheSpansThatAgedOut) {
  constexpr uint64_t kLength = 1000;
  SampleStore store(64 * 1024);
  for (uint64_t time = 0; store.aged_out() == 0; time += kLength) {
    store.Add({.context = {},
               .time = FromNanos(time),
               .frames = Frames{1},
               .span = TimeRange{FromNanos(time), FromNanos(time + kLength)}});
  }
  EXPECT_EQ(store.HistoryOf({}).complete_since, FromNanos(store.aged_out() * kLength));
}

TEST(SampleStore, ASnapshotDoesNotChange) {
  SampleStore store(1 << 20);
  store.Add({{}, FromNanos(1), Frames{1}, WalkEnd::kComplete});
  const Snapshot snapshot = store.TakeSnapshot({});
  store.Add({{}, FromNanos(2), Frames{2}, WalkEnd::kComplete});
  store.Clear(FromNanos(3));
  EXPECT_EQ(snapshot.at(0)->samples.size(), 1);
  EXPECT_TRUE(store.TakeSnapshot({}).empty());
}

TEST(SampleStore, ChargedMemoryAgesSamplesOut) {
  SampleStore store(64 * 1024);
  for (uint64_t time = 0; time < 100; ++time) {
    store.Add({{}, FromNanos(time), Frames{1}, WalkEnd::kComplete});
    store.Charge(2048);
  }
  EXPECT_LE(store.stored(), 32);
}

TEST(SampleStore, TimeThatRunsBackwardsStillAgesSamplesOut) {
  SampleStore store(64 << 10);
  const SampleContext context{.process = ProcessKey{1}, .group = GroupKey{1}};
  constexpr uint64_t kCount = 20000;
  for (uint64_t time = kCount; time > 0; --time) {
    store.Add({context, FromNanos(time), std::array<StoredFrame, 1>{time}});
  }
  EXPECT_LE(store.bytes(), 64 << 10);
  EXPECT_EQ(store.stored() + store.aged_out(), kCount);
}

}  // namespace
}  // namespace profd
