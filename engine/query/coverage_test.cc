#include "engine/query/coverage.h"

#include <gmock/gmock.h>

namespace profd {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Rounds = Coverage::Rounds;
using State = TargetFacts::State;
using Times = std::vector<TimeRange>;

TimeRange Seconds(int from, int until) {
  return {MonoTime(std::chrono::seconds(from)), MonoTime(std::chrono::seconds(until))};
}

TargetFacts Program(pid_t pid, TimeRange watched, State state = State::kRunning) {
  return {
      .pid = pid,
      .group = std::make_shared<const ProcessGroup>(ProcessGroup{static_cast<GroupKey>(pid), pid}),
      .name = "server",
      .state = state,
      .watched = watched};
}

TEST(CoverageTest, TheWindowIsTheLatestRoundThatWasAskedFor) {
  const Times rounds = {Seconds(1, 3), Seconds(6, 8)};
  Coverage all(Seconds(0, 10), Rounds::kLatest);
  all.Add(Program(1, {}), {}, rounds);
  EXPECT_EQ(all.window(), Seconds(6, 8));
  EXPECT_THAT(all.Notes(), ElementsAre(HasSubstr("--to 6000000us")));

  Coverage earlier(Seconds(0, 6), Rounds::kLatest);
  earlier.Add(Program(1, {}), {}, rounds);
  EXPECT_EQ(earlier.window(), Seconds(1, 3));
  EXPECT_THAT(earlier.Notes(), IsEmpty());

  Coverage between(Seconds(4, 5), Rounds::kLatest);
  between.Add(Program(1, {}), {}, rounds);
  EXPECT_FALSE(between.was_watched());
}

TEST(CoverageTest, AProcessThatWasWatchedForLessThanAnotherIsNamed) {
  Coverage coverage(Seconds(0, 10), Rounds::kLatest);
  coverage.Add(Program(1, {}), {}, Times{Seconds(1, 9)});
  coverage.Add(Program(2, {}), {}, Times{Seconds(2, 3), Seconds(6, 8)});
  EXPECT_EQ(coverage.window(), Seconds(1, 9));
  EXPECT_THAT(coverage.Notes(),
              ElementsAre(::testing::ContainsRegex("For 5[.0]* s .* server .2.")));
}

TEST(CoverageTest, ADetachLeavesAGapAndAnExitDoesNot) {
  for (const State end : {State::kDetached, State::kExited}) {
    Coverage coverage(Seconds(0, 10), Rounds::kAll);
    coverage.Add(Program(1, Seconds(1, 3), end), {}, Times{Seconds(1, 3)});
    coverage.Add(Program(1, Seconds(6, 8)), {}, Times{Seconds(6, 8)});
    EXPECT_EQ(coverage.window(), Seconds(1, 8));
    EXPECT_EQ(coverage.Notes().size(), end == State::kDetached ? 1 : 0);
  }
}

TEST(CoverageTest, ARoundGoesOnAcrossAnExec) {
  Coverage coverage(Seconds(0, 10), Rounds::kLatest);
  coverage.Add(Program(1, Seconds(0, 4), State::kReplacedByExec), {}, Times{Seconds(1, 99)});
  coverage.Add(Program(1, Seconds(4, 99)), {}, Times{Seconds(5, 8)});
  EXPECT_EQ(coverage.window(), Seconds(1, 8));
  EXPECT_THAT(coverage.Notes(), IsEmpty());
}

TEST(CoverageTest, OnlyWhatAgedOutOfTheLatestRoundIsLost) {
  for (const int complete_since : {2, 7}) {
    Coverage coverage(Seconds(0, 10), Rounds::kLatest);
    coverage.Add(Program(1, {}), {Seconds(complete_since, 0).from, 50},
                 Times{Seconds(1, 3), Seconds(6, 8)});
    EXPECT_EQ(coverage.window(), Seconds(std::max(complete_since, 6), 8));
    EXPECT_EQ(coverage.aged_out(), complete_since == 7 ? 50 : 0);
  }
}

}  // namespace
}  // namespace profd
