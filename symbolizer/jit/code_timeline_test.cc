#include "symbolizer/jit/code_timeline.h"

#include <gtest/gtest.h>

#include <list>
#include <random>
#include <thread>

#include "symbolizer/jit/code_memory.h"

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

// Regions of 64 bytes, end to end from address 0, each named by its number.
void Fill(CodeTimeline& timeline, uint64_t regions) {
  for (uint64_t i = 0; i < regions; ++i) {
    timeline.Load({{64 * i, 64 * i + 64}, std::to_string(i)}, At(10));
  }
}

void ExpectBoundedRecompilation(const CodeLimits& limits, uint64_t places, uint64_t max_dead) {
  CodeMemory memory(limits);
  CodeTimeline timeline(memory);
  constexpr uint64_t kRounds = 5000;
  for (uint64_t i = 0; i < kRounds; ++i) {
    const VirtualAddress start = i % places * 64;
    timeline.Load({{start, start + 64}, std::to_string(i)}, Between(10 * i, 10 * i + 5));
  }
  EXPECT_EQ(timeline.size(), places + max_dead);
  EXPECT_EQ(timeline.dropped(), kRounds - timeline.size());
  for (uint64_t i = 0; i < kRounds; ++i) {
    ASSERT_EQ(Owner(timeline, i % places * 64, 10 * i + 7),
              i < timeline.dropped() ? "none" : std::to_string(i));
  }
  timeline.ForgetBefore(FromNanos(10 * kRounds));
  EXPECT_EQ(timeline.size(), places);
  EXPECT_EQ(timeline.dropped(), kRounds - places - max_dead) << "no sample needed these";
}

TEST(CodeTimeline, EndlessRecompilationIsBoundedAndNeverMisnames) {
  ExpectBoundedRecompilation({.dead_regions = 500}, 1000, 500);
  ExpectBoundedRecompilation({.dead_bytes = 400}, 1000, 100);
  ExpectBoundedRecompilation({.dead_regions_per_block = 50}, 1, 50);
}

TEST(CodeTimeline, DroppedCodeTakesNoNameFromBeforeOrAfterIt) {
  const std::string long_name(CodeTimeline::kLongestName + 1, 'x');
  for (const auto& [limits, name] :
       {std::pair{CodeLimits(), long_name},
        std::pair{CodeLimits{.live_bytes = 10}, std::string(11, 'x')},
        std::pair{CodeLimits{.bytes_in_all = 5000}, long_name.substr(1)}}) {
    CodeMemory memory(limits);
    CodeTimeline timeline(memory);
    timeline.Load({{100, 200}, "old"}, Between(10, 20));
    EXPECT_FALSE(timeline.Load({{100, 300}, name}, Between(30, 40)));
    EXPECT_TRUE(timeline.Load({{200, 300}, "new"}, Between(50, 60)));
    EXPECT_EQ(Owner(timeline, 100, 25), "old");
    EXPECT_EQ(Owner(timeline, 100, 45), "none");
    EXPECT_EQ(Owner(timeline, 200, 45), "none");
    EXPECT_EQ(Owner(timeline, 200, 60), "new");
    EXPECT_EQ(timeline.dropped(), 1);
  }
}

TEST(CodeTimeline, AtTheLimitOnLiveCodeOnlyReplacementsAreKept) {
  CodeMemory memory({.live_regions = 10});
  CodeTimeline timeline(memory);
  Fill(timeline, 25);
  EXPECT_EQ(timeline.dropped(), 15);
  EXPECT_TRUE(timeline.Load({{0, 64}, "again"}, At(20)));
}

TEST(CodeTimeline, CodeThatAChildDropsDoesNotGetItsParentsName) {
  for (const CodeLimits& limits : {CodeLimits{.live_bytes = 6}, CodeLimits{.dead_regions = 0}}) {
    CodeMemory memory(limits);
    const auto parent = std::make_shared<CodeTimeline>(memory);
    parent->Load({{100, 200}, "a"}, At(10));
    CodeTimeline child(parent, FromNanos(20));
    child.Load({{100, 200}, "child's"}, At(30));
    child.Unload({100, 200}, At(40));
    EXPECT_EQ(Owner(child, 100, 25), "a");
    EXPECT_EQ(child.OwnerAt(100, FromNanos(25)).valid_until, FromNanos(30));
    EXPECT_EQ(Owner(child, 100, 35), "none");
  }
}

TEST(CodeTimeline, WhileChangesAreUnreadNoLaterOwnerIsCertain) {
  CodeTimeline timeline;
  timeline.Load({{100, 200}, "a"}, At(10));
  timeline.NoteUnreadSince(FromNanos(20));
  EXPECT_EQ(Owner(timeline, 100, 19), "a");
  EXPECT_EQ(timeline.OwnerAt(100, FromNanos(19)).valid_until, FromNanos(20));
  EXPECT_EQ(Owner(timeline, 100, 20), "reused");
  timeline.NoteUnreadSince(MonoTime::max());
  EXPECT_EQ(Owner(timeline, 100, 20), "a");
}

TEST(CodeTimeline, GreedyProcessesMakeWayForAModestOneThatComesBeforeOrAfter) {
  CodeMemory memory({.bytes_in_all = 1 << 20});
  {
    CodeTimeline early(memory);
    Fill(early, 100);
    std::list<CodeTimeline> greedy;
    for (int i = 0; i < 10; ++i) Fill(greedy.emplace_back(memory), 5000);
    CodeTimeline late(memory);
    Fill(late, 100);
    EXPECT_LE(memory.used_bytes(), memory.limits().bytes_in_all);
    EXPECT_EQ(early.dropped() + late.dropped(), 0);
    EXPECT_EQ(Owner(early, 0, 10) + Owner(late, 0, 10), "00");
    for (const CodeTimeline& timeline : greedy) {
      EXPECT_EQ(timeline.size() + timeline.dropped(), 5000);
      EXPECT_GE(timeline.size(), 100);
    }
  }
  EXPECT_EQ(memory.used_bytes(), 0);
}

TEST(CodeTimeline, ProcessesOnManyThreadsShareOneRoom) {
  CodeMemory memory({.bytes_in_all = 1 << 18});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 20; ++round) {
        CodeTimeline timeline(memory);
        Fill(timeline, 1000);
        const std::string owner = Owner(timeline, 64 * 7, 10);
        EXPECT_TRUE(owner == "7" || owner == "none") << owner;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(memory.used_bytes(), 0);
}

TEST(CodeTimeline, AMillionRegionsFitAndAReaderGetsInWhileTheyAreAllReplaced) {
  constexpr uint64_t kRegions = 1'000'000;
  CodeTimeline timeline;
  Fill(timeline, kRegions);
  EXPECT_EQ(timeline.dropped(), 0);
  EXPECT_EQ(Owner(timeline, 64 * kRegions - 1, 10), std::to_string(kRegions - 1));
  std::atomic<bool> is_watching = false;
  const std::jthread writer([&] {
    is_watching.wait(false);
    timeline.Load({{0, 64 * kRegions}, "all"}, At(20));
  });
  is_watching = true;
  is_watching.notify_one();
  while (Owner(timeline, 0, 20) == "0") continue;
  EXPECT_EQ(Owner(timeline, 0, 20), "none") << "the first has gone, and its successor is to come";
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
