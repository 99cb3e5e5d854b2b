// The profiles that profd itself prints or writes: with --duration, and of a command. The advice in
// them is true, and works when it is followed.

#include <gmock/gmock.h>

#include <csignal>

#include "base/io/file.h"
#include "tests/support/sampled.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class OwnProfileTest : public ProfdTest {
 protected:
  // It writes a.folded once it is signalled, or its targets end.
  Subprocess& Watch(const std::string& pids, const Argv& arguments = {}) {
    return StartReady(Profd(Argv{"--pid", pids, "--duration=1h", "-o", "a.folded"} + arguments),
                      "profd: ready");
  }

  Folded ResultOf(Subprocess& profd) {
    const Outcome outcome = profd.Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Folded(ReadFile(scratch_.PathOf("a.folded")).value());
  }

  Folded Interrupt(Subprocess& profd) {
    profd.Signal(SIGINT);
    return ResultOf(profd);
  }

  std::string Printed(const Subprocess& target, const Argv& arguments = {}) {
    return OutputOf(Profd(Argv{"--pid", PidOf(target), "--duration=300ms"} + arguments),
                    spawn_options_);
  }
};

using OneShotTest = EverySamplerTest;
WITH_EVERY_SAMPLER(OneShotTest);

TEST_P(OneShotTest, ItPrintsThatLongAWindowAndLeavesTheTargetRunning) {
  const Subprocess& target = StartProgram("split", {"100000"});
  target.Tell();
  const Outcome outcome = Spawn(Profd({"--pid", PidOf(target), "--duration", "500ms"})).Wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(StartsWith("CPU profile of split"), HasSubstr("Window   500 ms"),
                                 HasSubstr("sixty")));
  EXPECT_TRUE(target.running());
  EXPECT_NE(access(socket_.c_str(), F_OK), 0);
}

TEST_F(OwnProfileTest, TheEndOfAllTargetsCutsItShortAndADaemonLosesNothing) {
  Subprocess& a = StartProgram("named_a");
  Subprocess& b = StartProgram("named_b");
  AttachTo(a, kDenseSampling);
  Subprocess& profd = Watch(PidOf(a) + "\n" + PidOf(b) + "\n", kDenseSampling);
  for (Subprocess* target : {&a, &b}) {
    target->Tell();
    target->Wait();
  }
  // Each burns 200 ms.
  const Folded both = ResultOf(profd);
  EXPECT_TRUE(IsNearCount(both.With("in_a").total(), 200 * kDenseSamplesPerMs));
  EXPECT_TRUE(IsNearCount(both.With("in_b").total(), 200 * kDenseSamplesPerMs));
  EXPECT_TRUE(IsNearCount(Fetch().With("in_a").total(), 200 * kDenseSamplesPerMs));
  EXPECT_EQ(Status().targets_size(), 1);
}

TEST_F(OwnProfileTest, WaitsAreWatchedFromTheWindowsStart) {
  const Subprocess& target = StartProgram("named_a");
  for (const char* kind : {"wall", "off-cpu"}) {
    EXPECT_THAT(Printed(target, {"--kind", kind}),
                AllOf(HasSubstr("300 ms in 1 thread: 100% blocked"), HasSubstr("fgets")));
  }
}

TEST_F(OwnProfileTest, CtrlCGivesTheHeapSoFarAndTakesTheHooksOut) {
  const Subprocess& target = StartReady({Install("tests/heap/target")});
  int done = 0;
  for (const auto& [view, bytes] :
       {std::pair{"--alloc=live", 100'000}, {"--alloc=total", 400'000}}) {
    Subprocess& profd = Watch(PidOf(target), {"--kind=native-alloc", "--alloc-interval=1", view});
    target.Tell("leak 100 1000");
    target.Tell("churn 300 1000");
    target.Await("done " + std::to_string(done += 2) + ".");
    EXPECT_EQ(Interrupt(profd).total(), bytes) << view;
  }
}

TEST_F(OwnProfileTest, AHeapThatTheDaemonTracksComesFromThereAndStaysTracked) {
  const Subprocess& target = StartReady({Install("tests/heap/target")});
  AttachTo(target, {"--native-alloc", "--alloc-interval=1"});
  target.Tell("leak 7 1000");
  target.Await("done 1.");
  Subprocess& profd = Watch(PidOf(target), {"--kind=native-alloc"});
  target.Tell("leak 100 1000");
  target.Await("done 2.");
  EXPECT_EQ(Interrupt(profd).total(), 100'000);
  target.Tell("leak 20 1000");
  target.Await("done 3.");
  EXPECT_EQ(Fetch({"--kind=native-alloc"}).total(), 127'000);

  const Outcome other = Spawn(Profd({"--pid", PidOf(target), "--duration=1s", "--native-alloc",
                                     "--alloc-interval=4K"}))
                            .Wait();
  EXPECT_EQ(other.status, 1);
  EXPECT_THAT(other.err, HasSubstr("Leave out --alloc-interval"));
}

TEST_F(OwnProfileTest, ACommandTakesEveryKind) {
  const Argv vm = {Install("examples/vm/vm"), Install("examples/vm/shop.vm"), "--rounds", "300"};
  const Argv heap = {Install("tests/heap/target"), "leak 100 1000", "churn 300 1000", "exit"};
  const auto report = [&](const Argv& flags, const Argv& command) {
    return Spawn(Profd(flags + Argv{"--"} + command)).Wait().err;
  };
  const Argv sleep = {"sleep", "0.2"};
  EXPECT_THAT(report({"--kind=cpu", "--off-cpu"}, sleep), HasSubstr("\nCPU profile"));
  EXPECT_THAT(report({"--kind", "wall"}, sleep),
              AllOf(HasSubstr("\nWall-clock profile"), HasSubstr("nanosleep")));
  EXPECT_THAT(report({"--kind=off-cpu"}, sleep),
              AllOf(HasSubstr("\nOff-CPU profile"), HasSubstr("nanosleep")));
  EXPECT_THAT(report({"--kind=native-alloc", "--alloc-interval=1"}, heap),
              AllOf(HasSubstr("\nLive heap"), HasSubstr("LeakOne")));
  EXPECT_THAT(report({"--kind=class-alloc", "--alloc-interval=4K"}, vm),
              AllOf(HasSubstr("\nObject allocations"), HasSubstr("Pair")));
  EXPECT_THAT(report({"--kind=class-alloc"}, sleep), HasSubstr("No target reports its objects"));
}

TEST_F(OwnProfileTest, AStrippedProgramBringsWordOfDebugFilesUntilItsOwnIsThere) {
  Install("tests/programs/split");
  OutputOf({"sh", "-c",
            "objcopy --only-keep-debug split split.debug && "
            "objcopy --strip-all --add-gnu-debuglink=split.debug split && mv split.debug away"},
           spawn_options_);
  const Subprocess& target = StartReady({scratch_.PathOf("split"), "100000"});
  target.Tell();
  EXPECT_THAT(Printed(target),
              AllOf(HasSubstr("Functions such as split+0x"), HasSubstr("DEBUGINFOD_URLS")));
  OutputOf({"mv", "away", "split.debug"}, spawn_options_);
  EXPECT_THAT(Printed(target), AllOf(HasSubstr("sixty"), Not(HasSubstr("DEBUGINFOD_URLS"))));
}

TEST_F(OwnProfileTest, AnEmptyHeapProfileTellsAGoProgramFromABusyOneAndAnIdleOne) {
  const Argv heap = {"--kind=native-alloc", "-o", "/dev/null"};
  const auto notes = [&](const Subprocess& target) {
    return Spawn(Profd(Argv{"--pid", PidOf(target), "--duration=300ms"} + heap)).Wait().err;
  };
  Subprocess& plain = StartProgram("split", {"100000"});
  EXPECT_THAT(notes(plain), HasSubstr("was not seen to run meanwhile. Put it under load"));
  plain.Tell();
  EXPECT_THAT(notes(plain), AllOf(HasSubstr("has run meanwhile"), Not(HasSubstr("under load"))));
  plain.Signal(SIGKILL);
  // A Go service has libc through cgo.
  const Subprocess& go =
      StartReady({"env", "LD_PRELOAD=libc.so.6", Install("tests/programs/goroutines_pie")});
  EXPECT_THAT(notes(go), AllOf(HasSubstr("is a Go program"), Not(HasSubstr("under load"))));
}

}  // namespace
}  // namespace profd::testing
