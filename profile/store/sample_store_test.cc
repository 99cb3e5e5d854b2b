#include "profile/store/sample_store.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace profd {
namespace {

using Frames = std::vector<VirtualAddress>;

// Few distinct addresses, so that stacks share much and branch often.
Frames RandomStack(uint64_t seed) {
  std::minstd_rand random(seed + 1);
  Frames frames(1 + random() % 12);
  for (VirtualAddress& frame : frames) frame = 1 + random() % 3;
  return frames;
}

TEST(StackInterner, EqualStacksShareANumberAndOthersDoNot) {
  StackTree tree;
  StackInterner interner;
  std::map<Frames, uint32_t> numbers;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Frames prefix;
    uint32_t stack = 0;
    for (const VirtualAddress frame : RandomStack(seed)) {
      prefix.push_back(frame);
      stack = interner.Push(tree, stack, frame);
      ASSERT_EQ(numbers.try_emplace(prefix, stack).first->second, stack);
    }
  }
  EXPECT_EQ(tree.size(), numbers.size());
}

TEST(SampleStore, KeepsTheNewestSamplesWholeWithinItsCapacity) {
  constexpr size_t kCapacity = 64 * 1024;
  constexpr uint64_t kCount = 20'000;
  SampleStore store(kCapacity);
  for (uint64_t time = 0; time < kCount; ++time) {
    store.Add({{.process = time % 3}, FromNanos(time), RandomStack(time), WalkEnd::kCopyLimit});
    ASSERT_LE(store.bytes(), kCapacity);
  }
  EXPECT_EQ(store.stored() + store.aged_out(), kCount);
  EXPECT_GT(store.stored(), 500);

  uint64_t time = store.aged_out();
  EXPECT_EQ(store.complete_since(), FromNanos(time));
  for (const auto& segment : store.TakeSnapshot({})) {
    for (const StoredSample& sample : segment->samples) {
      Frames nodes;
      for (uint32_t stack = sample.stack; stack != 0; stack = segment->stacks.CallersOf(stack)) {
        nodes.push_back(segment->stacks.LeafOf(stack));
      }
      Frames expected = RandomStack(time);
      expected.push_back(time % 3);
      ASSERT_EQ(nodes, expected);
      ASSERT_EQ(segment->contexts[sample.context].process, time % 3);
      ASSERT_EQ(sample.time, FromNanos(time++));
    }
  }
  EXPECT_EQ(time, kCount);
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

}  // namespace
}  // namespace profd
