// Wall and off-CPU profiles account for all of each thread's time, at the stacks where it went.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <map>
#include <sstream>

#include "tests/support/samplers.h"
#include "tests/support/steal_meter.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

v1::FetchRequest WallFor(uint64_t milliseconds) {
  v1::FetchRequest request;
  request.set_kind(v1::KIND_WALL);
  request.set_duration_ns(milliseconds * 1'000'000);
  return request;
}

void ExpectEachThreadFillsTheWindow(const v1::Profile& profile, size_t threads) {
  std::map<int32_t, double> times;
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    const v1::Context& context = profile.contexts(profile.samples().context(i));
    times[profile.threads(context.thread()).tid()] += profile.samples().duration_ns(i);
  }
  EXPECT_EQ(times.size(), threads);
  const double window = profile.header().end_ns() - profile.header().start_ns();
  for (const auto& [tid, time] : times) EXPECT_NEAR(time, window, 0.05 * window) << tid;
}

// A hypervisor that withholds the CPUs lengthens sleeps, and hides short ones from profd.
double StealAllowancePoints(const StealMeter& meter) { return 40 * meter.StolenPart(); }

// The mean time between two looks at a blocked thread.
constexpr double kLookMs = 4;

using WallTest = EverySamplerTest;
WITH_EVERY_SAMPLER(WallTest);

TEST_P(WallTest, SleepingAndRunningByTurnsShowsBoth) {
  AttachTo(StartProgram("waits", {"turns"}));
  const StealMeter meter;
  const Folded all = Fetch({"--kind=wall", "--duration=1200ms", "--thread=turns"});
  // The scheduler's counts give the time in each state, so the margin is for late wakes.
  const double tolerance = 3 + StealAllowancePoints(meter);
  EXPECT_NEAR(all.total(), 1'200'000, 60'000);
  // What else runs on the host decides only how long it is preempted.
  const Folded own = all.Without("Preempted");
  EXPECT_NEAR(own.With("Blocked;clock_nanosleep").PercentWith("take_turns;nap") *
                  own.PercentWith("Blocked") / 100,
              75, tolerance)
      << all;
  EXPECT_NEAR(own.PercentWith("take_turns;work"), 25, tolerance) << all;
  EXPECT_GE(own.Complete().total(), 0.97 * own.total()) << all;
}

TEST_P(WallTest, ThreadsThatSleptBeforeTheAttachCountInFull) {
  AttachTo(StartProgram("waits", {"asleep"}));
  const v1::Profile profile = FetchMessage(WallFor(200));
  ExpectEachThreadFillsTheWindow(profile, 5);
  const Folded stored = Fetch({"--kind=off-cpu", "--last=1h"});
  EXPECT_EQ(stored.Complete().PercentWith("Blocked"), 100) << stored;
  EXPECT_NEAR(stored.PercentWith("wait_for_ever"), 80, 2) << stored;
  EXPECT_NEAR(
      stored.PercentWith("wait_deep_down;" + Repeated("recurse_and_wait", 200) + "wait_for_ever"),
      20, 2);
  EXPECT_EQ(stored.With("do_sys*").total() > 0, privileged()) << stored;
}

using WaitsTest = BothEventsTest;
WITH_BOTH_EVENTS(WaitsTest);

TEST_P(WaitsTest, ContentionShowsAtTheCallThatTakesTheLock) {
  AttachTo(StartProgram("waits", {"contend"}));
  const Folded blocked =
      Fetch({"--kind=off-cpu", "--duration=500ms", "--thread=contender"}).With("Blocked");
  EXPECT_GE(blocked.total(), 500'000);
  EXPECT_GE(blocked.Complete().With("Blocked;futex").With("contend;take_lock").total(),
            0.95 * blocked.total())
      << blocked;
  EXPECT_THAT(Ctl({"fetch", "--kind=off-cpu", "--last=1h"}),
              ::testing::ContainsRegex("take_lock › [a-z_]*mutex_lock +futex"));
}

TEST_P(WaitsTest, PreemptedIsToldFromBlocked) {
  AttachTo(StartProgram("waits", {"crowd"}));
  ExpectEachThreadFillsTheWindow(FetchMessage(WallFor(600)), 3);
  const Folded wall = Fetch({"--kind=wall", "--last=1h", "--thread=spinner"});
  EXPECT_GE(wall.With("spin;work").With("Preempted").total(), 0.45 * wall.total()) << wall;
  EXPECT_EQ(
      wall.With("Preempted").Without("[Unsampled]").PercentWith("Preempted;[Estimated Stack]"),
      100);
  EXPECT_LE(wall.PercentWith("Blocked"), 1) << wall;
  const Folded off_cpu = Fetch({"--kind=off-cpu", "--last=1h", "--thread=spinner"});
  EXPECT_EQ(off_cpu.total(), wall.With("Preempted").total() + wall.With("Blocked").total());
}

TEST_P(WaitsTest, WaitsOfMicrosecondsAreFound) {
  AttachTo(StartProgram("waits", {"ping_pong"}));
  ExpectEachThreadFillsTheWindow(FetchMessage(WallFor(600)), 3);
  const Folded blocked = Fetch({"--kind=off-cpu", "--last=1h"}).With("Blocked").Without("main");
  // The faster they switch, the more copies are in doubt, and those stacks are cut.
  EXPECT_GE(blocked.PercentWith("Blocked;read"), 80) << blocked;
  EXPECT_GE(blocked.PercentWith("receive;read"), 40) << blocked;
  EXPECT_GE(blocked.Complete().PercentWith("receive;read"), 95) << blocked;
}

class WatchTest : public ProfdTest {};

TEST_F(WatchTest, ShortWaitsGetTheirShareBesideLongOnes) {
  const Subprocess& program = StartProgram("waits", {"mix"});
  AttachTo(program);
  const StealMeter meter;
  const Folded waits = Fetch({"--kind=wall", "--duration=2s", "--thread=mix"});
  const std::string log = program.out();
  const double truth = std::stod(log.substr(log.rfind('\n', log.size() - 2) + 1));
  // Each of the 80 runs of short waits gets one to three looks, so a standard error is 1.1 points.
  const double tolerance = 6 + StealAllowancePoints(meter);
  const double seen = waits.PercentWith("mix_waits;short_wait");
  EXPECT_LE(seen, truth + tolerance) << waits;
  // On a busy machine, the program's clock also counts the waits for a CPU that no look has seen.
  EXPECT_GE(seen + waits.With("Preempted").With("[Unsampled]").total() * 100.0 / waits.total(),
            truth - tolerance)
      << waits;
}

// A line of the sleeper's output, in milliseconds.
struct Slept {
  double time = 0;
  double first = 0;
  double second = 0;
};

std::vector<Slept> ReadSleeps(const std::string& output) {
  std::vector<Slept> lines;
  std::istringstream text(output.substr(0, output.rfind('\n')));
  for (std::string line; std::getline(text, line);) {
    Slept slept;
    if (std::istringstream(line) >> slept.time >> slept.first >> slept.second)
      lines.push_back(slept);
  }
  return lines;
}

TEST_F(WatchTest, WhatAShortSleepLacksIsCountedWithoutAStack) {
  StartDaemon({"--off-cpu"});
  for (const std::string name : {"short", "uneven"}) {
    const Subprocess& program = StartProgram("waits", {name});
    Ctl({"attach", PidOf(program)});
    const size_t first = ReadSleeps(program.out()).size() + 5;
    std::vector<Slept> lines;
    WaitUntil("2 s of sleeps",
              [&] { return (lines = ReadSleeps(program.out())).size() > first + 20; });
    const Slept &from = lines[first], &to = lines.back();
    const auto micros = [](double ms) { return std::to_string(std::llround(1000 * ms)) + "us"; };
    const Folded wall = Fetch({"--kind=wall", "--thread=sleeper", "--pid", PidOf(program), "--from",
                               micros(from.time), "--to", micros(to.time)});
    program.Signal(SIGKILL);

    const double doubtful = wall.With("[Unsampled]").total() / 1000.0;
    EXPECT_GT(wall.With("Blocked").With("[Unsampled]").total(), 0) << wall;
    for (const auto& [sleep, truth] : {std::pair{"first_sleep", to.first - from.first},
                                       {"second_sleep", to.second - from.second}}) {
      const double window = to.time - from.time;
      const double chance = window / 100 * ShareTolerance(100 * truth / window, window / kLookMs);
      const double shown = wall.With(sleep).total() / 1000.0;
      EXPECT_LE(shown, 1.05 * truth + chance) << sleep << wall;
      EXPECT_GE(shown + doubtful, 0.95 * truth - chance) << sleep << wall;
    }
    EXPECT_GT(wall.With("first_sleep").total(), wall.With("second_sleep").total()) << wall;
  }
}

TEST_F(WatchTest, LooksDoNotKeepStepWithATimer) {
  AttachTo(StartProgram("waits", {"timer"}));
  const Folded wall = Fetch({"--kind=wall", "--duration=2s", "--thread=timer"});
  EXPECT_NEAR(wall.With("keep_time").PercentWith("first_half"), 50,
              ShareTolerance(50, 2000 / kLookMs))
      << wall;
}

TEST_F(WatchTest, ThreadsThatLiveBetweenTwoLooksGetTheirShare) {
  AttachTo(StartProgram("waits", {"brief"}));
  const Folded blocked = Fetch({"--kind=off-cpu", "--duration=1s"}).With("Blocked");
  // Their starter waits for each, for as long as it sleeps and then some.
  const double joined = blocked.With("start_brief_threads").total();
  EXPECT_GE(blocked.With("live_briefly;nap").total(), 0.4 * joined) << blocked;
  EXPECT_LE(blocked.With("live_briefly;nap").total(), 1.2 * joined) << blocked;
}

// The kernel does not show a blocked thread's frame pointer.
TEST_F(WatchTest, CodeThatNeedsItsFramePointerIsWalked) {
  StartDaemon();
  for (const std::string name : {"waits_unoptimized", "waits_frame_pointers"}) {
    const std::string pid = PidOf(StartProgram(name, {"asleep"}));
    Ctl({"attach", pid});
    const Folded waits = Fetch({"--kind=wall", "--duration=50ms", "--pid", pid});
    EXPECT_EQ(waits.Complete().total(), waits.total()) << name << waits;
    EXPECT_GT(
        waits.With("wait_deep_down;" + Repeated("recurse_and_wait", 200) + "wait_for_ever").total(),
        0);
  }
}

TEST_F(WatchTest, AFrameOfUnknownSizeGetsNoFalseCaller) {
  AttachTo(StartProgram("waits", {"alloca"}));
  const Folded waits = Fetch({"--kind=wall", "--duration=50ms", "--thread=alloca", "--tags=none"});
  EXPECT_EQ(waits.With("[Truncated];wait_under_alloca;wait_for_ever").total() +
                waits.Complete().With("start_thread;wait_under_alloca;wait_for_ever").total(),
            waits.total())
      << waits;
  EXPECT_GT(waits.total(), 0);
}

TEST_F(WatchTest, ManyThreadsNeedFewDescriptors) {
  REQUIRE_ROOT();
  const Subprocess& program = StartProgram("waits", {"many"});
  spawn_options_.prepare = [] {
    const rlimit files{256, 256};
    setrlimit(RLIMIT_NOFILE, &files);
  };
  AttachTo(program);
  ExpectEachThreadFillsTheWindow(FetchMessage(WallFor(500)), 602);
}

TEST_F(WatchTest, WaitsAreWatchedOnlyWhileAskedFor) {
  AttachTo(StartProgram("waits", {"turns"}));
  EXPECT_THAT(Ctl({"fetch", "--kind=wall", "--last=1s"}), HasSubstr("--off-cpu=on"));
  const std::string text = Ctl({"fetch", "--kind=wall", "--duration=100ms"});
  EXPECT_THAT(text, HasSubstr("Wall-clock profile of waits"));
  EXPECT_THAT(text, HasSubstr("Blocked: clock_nanosleep"));
  const uint64_t watched = Fetch({"--kind=wall", "--last=1h"}).total();
  AwaitSamples(Status().samples_taken() + 20);
  EXPECT_EQ(Fetch({"--kind=wall", "--last=1h"}).total(), watched);

  Ctl({"set", "--off-cpu=on"});
  EXPECT_TRUE(Status().settings().off_cpu());
  AwaitSamples(Status().samples_taken() + 150);
  v1::FetchRequest recent;
  recent.set_kind(v1::KIND_WALL);
  recent.set_last_ns(330'000'000);
  ExpectEachThreadFillsTheWindow(FetchMessage(recent), 2);
}

TEST_F(WatchTest, ATargetThatExitsKeepsItsWaits) {
  Subprocess& program = StartProgram("split", {"100"});
  AttachTo(program);
  Ctl({"set", "--off-cpu=on"});
  program.Tell();
  program.Wait();
  const Folded wall = Fetch({"--kind=wall"});
  EXPECT_GT(wall.With("Blocked;read").With("main").total(), 0) << wall;
  EXPECT_GE(wall.Without("Preempted").With("main;round_of_work").total(), 80'000) << wall;
}

TEST_F(WatchTest, ACommandCanBeWatchedFromItsStart) {
  OutputOf(Profd({"--off-cpu", "-o", "out.folded", "--", "sleep", "0.3"}), spawn_options_);
  const Folded wall(OutputOf({"cat", scratch_.PathOf("out.folded")}));
  EXPECT_GE(wall.Complete().With("Blocked;clock_nanosleep").total(), 250'000) << wall;
}

TEST_F(WatchTest, AProcessThatIsNoLongerDumpableGetsTheReasonAndTheFix) {
  DropPrivilege();
  const Subprocess& program = StartProgram("waits", {"private"});
  AttachTo(program);
  program.Tell();
  program.Await("went");
  const Outcome outcome = Spawn(Profctl({"fetch", "--kind=off-cpu"})).Wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("not dumpable"));
  EXPECT_THAT(outcome.err, HasSubstr("sudo"));
}

}  // namespace
}  // namespace profd::testing
