#include "profile/store/waits/time_sheet.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr VirtualAddress kUnseen = 0;

MonoTime At(int ms) { return MonoTime(milliseconds(1000 + ms)); }

TimeSheet::Seen Seen(VirtualAddress frame, int ms) {
  return std::make_shared<const ThreadSnapshot>(
      ThreadSnapshot{{.period = milliseconds(1)}, At(ms), {frame}});
}

// Whole milliseconds by state and frame, where there are any.
using Totals = std::map<std::pair<RunState, VirtualAddress>, int>;

Totals Sum(const std::vector<TimeSheet::Entry>& entries) {
  std::map<Totals::key_type, Duration> times;
  for (size_t i = 0; i < entries.size(); ++i) {
    const TimeSheet::Entry& entry = entries[i];
    EXPECT_TRUE(i == 0 || entry.span.from == entries[i - 1].span.until);
    times[{entry.state, entry.seen ? entry.seen->frames[0].bits() : kUnseen}] +=
        entry.span.until - entry.span.from;
  }
  Totals totals;
  for (const auto& [key, time] : times)
    totals[key] = std::chrono::round<milliseconds>(time).count();
  std::erase_if(totals, [](const auto& it) { return it.second == 0; });
  return totals;
}

TEST(TimeSheetTest, TheCountsDecideTheTotalsAndTheLooksTheShares) {
  // Every look finds it blocked, as when the looks come only while it has left the CPU.
  const TimeSheet::Seen often = Seen(1, 0);
  TimeSheet sheet(At(0), often);
  sheet.AddLook(At(70), often);
  const TimeSheet::Seen seldom = Seen(2, 80);
  sheet.AddLook(At(80), seldom);
  sheet.AddLook(At(100), seldom);
  for (int ms = 0; ms < 58; ++ms) sheet.AddCpuSample(Seen(3, ms));
  EXPECT_EQ(Sum(sheet.Close({.running = milliseconds(60), .voluntary_switches = 9}, true)),
            (Totals{{{RunState::kBlocked, 1}, 30},
                    {{RunState::kBlocked, 2}, 10},
                    {{RunState::kRunning, 3}, 60}}));
}

TEST(TimeSheetTest, TimeThatTheSamplerCannotSeeIsNotGivenToItsSamples) {
  TimeSheet sheet(At(0), nullptr);
  for (int ms = 0; ms < 10; ++ms) sheet.AddCpuSample(Seen(3, ms));
  sheet.AddLook(At(100), nullptr);
  EXPECT_EQ(Sum(sheet.Close({.running = milliseconds(100)}, false)),
            (Totals{{{RunState::kRunning, 3}, 10}, {{RunState::kRunning, kUnseen}, 90}}));
}

TEST(TimeSheetTest, LaggingCountsDoNotMakeABusyThreadBlocked) {
  TimeSheet sheet(At(0), nullptr);
  for (const auto& [end, counted] : {std::pair{100, 96}, {200, 103}}) {
    for (int ms = end - 100; ms < end; ++ms) sheet.AddCpuSample(Seen(3, ms));
    sheet.AddLook(At(end), nullptr);
    EXPECT_EQ(Sum(sheet.Close({.running = milliseconds(counted)}, true)),
              (Totals{{{RunState::kRunning, 3}, 100}}));
  }
}

TEST(TimeSheetTest, AnUnseenWaitIsKeptForTheNextSnapshot) {
  TimeSheet sheet(At(0), nullptr);
  sheet.AddLook(At(100), nullptr);
  const TimeSheet::Counted counted{.running = milliseconds(95), .voluntary_switches = 100};
  EXPECT_EQ(Sum(sheet.Close(counted, false)), (Totals{{{RunState::kRunning, kUnseen}, 95}}));
  sheet.AddLook(At(150), Seen(1, 150));
  sheet.AddLook(At(200), nullptr);
  EXPECT_EQ(Sum(sheet.Close(counted, false)),
            (Totals{{{RunState::kBlocked, 1}, 10}, {{RunState::kRunning, kUnseen}, 95}}));
}

TEST(TimeSheetTest, WaitingForACpuGoesToWakeupsAndToPreemptions) {
  TimeSheet sheet(At(0), Seen(1, 0));
  for (int ms = 50; ms < 70; ++ms) sheet.AddCpuSample(Seen(3, ms));
  sheet.AddLook(At(100), nullptr);
  EXPECT_EQ(Sum(sheet.Close({milliseconds(20), milliseconds(40), 1, 3}, true)),
            (Totals{{{RunState::kBlocked, 1}, 40},
                    {{RunState::kPreempted, 1}, 10},
                    {{RunState::kPreempted, 3}, 30},
                    {{RunState::kRunning, 3}, 20}}));
}

// In each cycle a thread sleeps at places 1 and 2, and then runs at place 3. Looks miss the last
// `blind` microseconds of each sleep. Returns 20 s of it.
Totals Alternate(int first, int second, int running, int blind, bool several_places = true) {
  using std::chrono::microseconds;
  const int cycle = first + second + running;
  std::minstd_rand random(1);
  TimeSheet sheet(At(0), nullptr);
  std::vector<TimeSheet::Entry> entries;
  for (int ms = 4; ms <= 20'000; ms += 4) {
    const int phase = std::uniform_int_distribution(0, cycle - 1)(random);
    const bool in_second = phase >= first && phase < first + second - blind;
    sheet.AddLook(At(ms), phase < first - blind ? Seen(1, ms) : in_second ? Seen(2, ms) : nullptr);
    if (ms % 200 != 0) continue;
    const uint64_t cycles = 200'000 / cycle;
    std::ranges::copy(sheet.Close({.running = microseconds(cycles * running),
                                   .voluntary_switches = 2 * cycles,
                                   .waits_in_several_places = several_places},
                                  true),
                      std::back_inserter(entries));
  }
  return Sum(entries);
}

TEST(TimeSheetTest, WhatLooksMissOfEachWaitGoesToNoStack) {
  for (const auto& [first, second, running] : {std::tuple{350, 150, 125}, {1880, 100, 20}}) {
    Totals totals = Alternate(first, second, running, /*blind=*/50);
    const double cycles = 20'000.0 / (first + second + running);
    for (const auto& [place, length] : {std::pair{1, first}, {2, second}}) {
      const int shown = totals[{RunState::kBlocked, place}];
      EXPECT_LE(shown, 1.01 * length * cycles);
      EXPECT_GE((shown + totals[{RunState::kBlocked, kUnseen}]), length * cycles);
    }
  }
}

TEST(TimeSheetTest, WhereLooksMissNothingLittleIsInDoubt) {
  Totals totals = Alternate(350, 150, 125, /*blind=*/0);
  EXPECT_NEAR((totals[{RunState::kBlocked, 1}]), 11'200, 0.06 * 11'200);
  EXPECT_NEAR((totals[{RunState::kBlocked, 2}]), 4800, 0.08 * 4800);
}

TEST(TimeSheetTest, ASleepThatIsNeverMetIsNotGivenToAnother) {
  Totals totals = Alternate(940, 50, 10, /*blind=*/50, /*several_places=*/false);
  EXPECT_LE((totals[{RunState::kBlocked, 1}]), 18'800);
  EXPECT_GE((totals[{RunState::kBlocked, kUnseen}]), 1000);
}

TEST(TimeSheetTest, BriefWaitsInOnePlaceLeaveNoDoubt) {
  EXPECT_FALSE(Alternate(100, 0, 25, /*blind=*/50, /*several_places=*/false)
                   .contains({RunState::kBlocked, kUnseen}));
}

TEST(TimeSheetTest, ALongWaitLosesNothingToTheDoubtAboutShortOnes) {
  const TimeSheet::Seen wait = Seen(1, 0);
  TimeSheet sheet(At(0), wait);
  for (int ms = 1; ms <= 200; ++ms) {
    sheet.AddLook(At(ms), ms <= 100 ? wait : ms % 2 == 0 ? Seen(2, ms) : nullptr);
  }
  Totals totals = Sum(sheet.Close(
      {.runnable = milliseconds(20), .voluntary_switches = 5000, .waits_in_several_places = true},
      false));
  EXPECT_NEAR((totals[{RunState::kBlocked, 1}]), 100, 1);
  EXPECT_GE((totals[{RunState::kBlocked, kUnseen}]), 25);
  EXPECT_EQ((totals[{RunState::kPreempted, kUnseen}]), 20);
}

// The thread keeps profd from its CPU until it blocks at place 1.
TEST(TimeSheetTest, LateLooksCountForLittle) {
  TimeSheet sheet(At(0), nullptr);
  for (int ms = 0; ms < 180; ms += 12) {
    sheet.AddLook(At(ms + 4), Seen(1, ms), /*is_late=*/true);
    sheet.AddLook(At(ms + 8), Seen(1, ms));
    sheet.AddLook(At(ms + 12), Seen(2, ms));
  }
  Totals totals = Sum(sheet.Close({.running = milliseconds(60), .voluntary_switches = 45}, true));
  EXPECT_NEAR((totals[{RunState::kBlocked, 1}]), 60, 5);
  EXPECT_NEAR((totals[{RunState::kBlocked, 2}]), 60, 5);
}

TEST(TimeSheetTest, ALongWaitGetsNoMoreOfTheWakingThanAShortOne) {
  const TimeSheet::Seen wait = Seen(1, 0);
  TimeSheet sheet(At(0), wait);
  for (int ms = 10; ms <= 90; ms += 10) sheet.AddLook(At(ms), wait);
  sheet.AddLook(At(100), Seen(2, 100));
  sheet.AddLook(At(110), Seen(1, 110));
  Totals totals = Sum(sheet.Close({.runnable = milliseconds(9), .voluntary_switches = 2}, false));
  EXPECT_EQ((totals[{RunState::kPreempted, 2}]), 3);
  EXPECT_EQ((totals[{RunState::kBlocked, 2}]), 7);
}

TEST(TimeSheetTest, TheWaitAfterASamplersStopIsWhereTheThreadRan) {
  TimeSheet sheet(At(0), Seen(1, 0));
  for (int ms = 50; ms < 70; ++ms) sheet.AddCpuSample(Seen(3, ms));
  sheet.AddLook(At(100), nullptr);
  EXPECT_EQ(Sum(sheet.Close({.running = milliseconds(20),
                             .runnable = milliseconds(40),
                             .voluntary_switches = 20,
                             .samples_stop_it = true},
                            true)),
            (Totals{{{RunState::kBlocked, 1}, 40},
                    {{RunState::kPreempted, 3}, 40},
                    {{RunState::kRunning, 3}, 20}}));
}

TEST(TimeSheetTest, StolenTimeIsNotBlocked) {
  TimeSheet sheet(At(0), Seen(1, 0));
  for (int ms = 50; ms < 90; ++ms) sheet.AddCpuSample(Seen(3, ms));
  sheet.AddLook(At(100), nullptr);
  EXPECT_EQ(Sum(sheet.Close(
                {.running = milliseconds(40), .voluntary_switches = 1, .stolen = milliseconds(15)},
                false)),
            (Totals{{{RunState::kBlocked, 1}, 45},
                    {{RunState::kPreempted, kUnseen}, 15},
                    {{RunState::kRunning, 3}, 40}}));
}

}  // namespace
}  // namespace profd
