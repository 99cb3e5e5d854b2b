#include "profile/store/time_sheet.h"

#include <gtest/gtest.h>

#include <map>

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr VirtualAddress kUnseen = 0;

MonoTime At(int ms) { return MonoTime(milliseconds(1000 + ms)); }

TimeSheet::Seen Seen(VirtualAddress frame, int ms) {
  return std::make_shared<const Sighting>(Sighting{{.period = milliseconds(1)}, At(ms), {frame}});
}

// Milliseconds by state and frame.
using Totals = std::map<std::pair<RunState, VirtualAddress>, int>;

Totals Sum(const std::vector<TimeSheet::Entry>& entries) {
  std::map<Totals::key_type, Duration> times;
  for (size_t i = 0; i < entries.size(); ++i) {
    const TimeSheet::Entry& entry = entries[i];
    EXPECT_TRUE(i == 0 || entry.span.from == entries[i - 1].span.until);
    times[{entry.state, entry.seen ? entry.seen->frames[0] : kUnseen}] +=
        entry.span.until - entry.span.from;
  }
  Totals totals;
  for (const auto& [key, time] : times)
    totals[key] = std::chrono::round<milliseconds>(time).count();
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

TEST(TimeSheetTest, AnUnseenWaitIsKeptForTheNextSighting) {
  TimeSheet sheet(At(0), nullptr);
  sheet.AddLook(At(100), nullptr);
  const TimeSheet::Counted counted{.running = milliseconds(95), .voluntary_switches = 50};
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

}  // namespace
}  // namespace profd
