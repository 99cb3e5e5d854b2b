#include "symbolizer/jit/code_timeline.h"

#include <gtest/gtest.h>

#include <random>

namespace profd {
namespace {

Moment Between(uint64_t earliest, uint64_t latest) {
  return {FromNanos(earliest), FromNanos(latest)};
}

Moment At(uint64_t time) { return Between(time, time); }

std::string Owner(const CodeTimeline& timeline, VirtualAddress address, uint64_t time) {
  const Ownership owner = timeline.OwnerAt(address, FromNanos(time));
  if (owner.kind == Ownership::Kind::kOwned) return owner.code->name;
  return owner.kind == Ownership::Kind::kReused ? "reused" : "none";
}

TEST(CodeTimeline, AFirstOwnerPublishedLateGetsEarlierSamples) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, Between(10, 20));
  EXPECT_EQ(Owner(timeline, 100, 5), "a");
  EXPECT_EQ(Owner(timeline, 199, 15), "a");
  EXPECT_EQ(Owner(timeline, 200, 15), "none");
}

TEST(CodeTimeline, CodeWithAnExactTimeOwnsNothingBeforeIt) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, At(10));
  EXPECT_EQ(Owner(timeline, 100, 9), "none");
  EXPECT_EQ(Owner(timeline, 100, 10), "a");
}

TEST(CodeTimeline, SamplesAroundAChangeOfOwnerAreReused) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, Between(10, 20));
  timeline.Load({{150, 250}, "b"}, Between(30, 40));
  EXPECT_EQ(Owner(timeline, 160, 29), "a");
  EXPECT_EQ(Owner(timeline, 160, 30), "reused");
  EXPECT_EQ(Owner(timeline, 160, 40), "b");
  EXPECT_EQ(Owner(timeline, 110, 40), "none") << "the rest of a died with it";
  EXPECT_EQ(Owner(timeline, 240, 35), "b") << "its first owner";
  EXPECT_TRUE(timeline.OwnerAt(160, FromNanos(29)).dead);
  EXPECT_FALSE(timeline.OwnerAt(160, FromNanos(40)).dead);
}

TEST(CodeTimeline, TwoOwnersBetweenTwoLooksAreReused) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, Between(10, 20));
  timeline.Load({{100, 200}, "b"}, Between(10, 20));
  EXPECT_EQ(Owner(timeline, 100, 15), "reused");
  EXPECT_EQ(Owner(timeline, 100, 20), "b");
}

TEST(CodeTimeline, RepeatingALineChangesNothing) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, Between(10, 20));
  timeline.Load({{100, 200}, "a"}, Between(30, 40));
  EXPECT_EQ(Owner(timeline, 100, 35), "a");
}

TEST(CodeTimeline, AChildKeepsWhatItsParentHadAtTheFork) {
  const auto parent = std::make_shared<CodeTimeline>();
  parent->Load({{100, 200}, "a"}, At(10));
  CodeTimeline child(parent, FromNanos(20));
  parent->Load({{100, 200}, "parent's"}, At(30));
  child.Load({{100, 200}, "child's"}, Between(50, 60));
  EXPECT_EQ(Owner(child, 100, 40), "a");
  EXPECT_EQ(Owner(child, 100, 55), "reused");
  EXPECT_EQ(Owner(child, 100, 60), "child's");
}

TEST(CodeTimeline, EndlessRecompilationIsBoundedAndNeverMisnames) {
  CodeTimeline timeline;
  const uint64_t rounds = CodeTimeline::kMostDeadCode + 5000;
  for (uint64_t i = 0; i < rounds; ++i) {
    const VirtualAddress start = i % 1000 * 64;
    timeline.Load({{start, start + 64}, std::to_string(i)}, Between(10 * i, 10 * i + 5));
  }
  EXPECT_LE(timeline.size(), CodeTimeline::kMostDeadCode + 1000);
  EXPECT_EQ(Owner(timeline, 0, 7), "none") << "forgotten, and not given to a later owner";
  EXPECT_EQ(Owner(timeline, 0, 10 * rounds), std::to_string(rounds - 1000));
  timeline.ForgetBefore(FromNanos(10 * rounds));
  EXPECT_EQ(timeline.size(), 1000);
}

// Code is published at random, and the truth is kept for every instant.
TEST(CodeTimeline, AnswersAreTrueOrReusedAndHoldForAsLongAsTheySay) {
  constexpr uint64_t kCells = 48, kCellBytes = 700, kEnd = 400, kLookEvery = 10;
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    const bool exact = seed % 2 == 0;
    CodeTimeline timeline;
    std::vector<std::vector<std::string>> truth;
    std::vector<std::string> cells(kCells, "none");
    for (uint64_t time = 0; time < kEnd; truth.push_back(cells), ++time) {
      if (random() % 6 != 0) continue;
      const uint64_t first = random() % kCells;
      const uint64_t end = std::min(kCells, first + 1 + random() % (random() % 8 == 0 ? 30 : 3));
      for (uint64_t cell = first; cell < end; ++cell) {
        std::ranges::replace(cells, std::string(cells[cell]), std::string("none"));
      }
      std::fill(cells.begin() + first, cells.begin() + end, std::to_string(time));
      const uint64_t look = time / kLookEvery * kLookEvery;
      timeline.Load({{first * kCellBytes, end * kCellBytes}, std::to_string(time)},
                    exact ? At(time) : Between(look, look + kLookEvery));
    }
    for (uint64_t cell = 0; cell < kCells; ++cell) {
      std::string promised;
      MonoTime promised_until;
      for (uint64_t time = 0; time < kEnd; ++time) {
        const std::string owner = Owner(timeline, cell * kCellBytes, time);
        ASSERT_TRUE(FromNanos(time) >= promised_until || owner == promised);
        promised = owner;
        promised_until = timeline.OwnerAt(cell * kCellBytes, FromNanos(time)).valid_until;
        // No sample falls where no code is, so any answer will do there.
        if (!exact && (owner == "reused" || truth[time][cell] == "none")) continue;
        ASSERT_EQ(owner, truth[time][cell]) << seed << ": cell " << cell << " at " << time;
      }
    }
  }
}

}  // namespace
}  // namespace profd
