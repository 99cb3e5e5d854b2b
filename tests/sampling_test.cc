// What is sampled, what is stored, and how every loss is accounted for.

#include <gmock/gmock.h>
#include <sched.h>

#include <csignal>

#include "tests/support/harness.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class SamplingTest : public BothEventsTest {
 protected:
  Subprocess& StartEndlessSplit() {
    Subprocess& program = StartProgram("split", {"1e9"});
    AttachTo(program);
    program.Tell();
    return program;
  }
};
WITH_BOTH_EVENTS(SamplingTest);

using SamplingPerThreadTest = SamplingTest;
WITH_EVENTS(SamplingPerThreadTest, "PerThread");

TEST_P(SamplingTest, MeasuresAKnownSplitWithoutFramePointers) {
  const double cpu_ms = 1000 * RunAttached("split", {"1500"}, kDenseSampling).Wait().cpu_seconds;
  const Folded profile = Fetch();
  EXPECT_TRUE(IsNearCount(profile.total(), kDenseSamplesPerMs * cpu_ms, /*allowance=*/0.035));
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;sixty", 60));
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;thirty", 30));
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;ten", 10));
  EXPECT_GE(profile.PercentWith("_start;*;*;main"), 99) << profile;
  // The rest is the kernel's, switching between this and whatever else runs.
  EXPECT_GE(profile.PercentWith("Native"), 80) << profile;
  EXPECT_EQ(Status().events(), events_);
}

TEST_P(SamplingTest, SystemTimeIsTaggedKernelOrReportedAsUnsampled) {
  RunAttached("stacks", {"call_kernel"}, kDenseSampling);
  const v1::GetStatusResponse status = Status();
  if (status.samples_kernel()) {
    const Folded profile = Fetch();
    EXPECT_GE(profile.With("main;call_kernel;syscall").PercentWith("Kernel"), 95) << profile;
    constexpr int kExpected = 300 * kDenseSamplesPerMs;
    EXPECT_GE(profile.total(), kExpected - CountTolerance(kExpected));
  } else {
    EXPECT_GE(status.losses().unsampled_ns(), 250e6);
    EXPECT_GE(FetchMessage().header().losses().unsampled_ns(), 250e6);
  }
}

TEST_P(SamplingTest, OtherProcessesAreNotSampled) {
  StartProgram("split", {"1e9"}).Tell();
  const Subprocess& target = RunAttached("named_a");
  const v1::Profile profile = FetchMessage();
  ASSERT_EQ(profile.processes_size(), 1);
  EXPECT_EQ(profile.processes(0).pid(), target.pid());
  EXPECT_EQ(Fetch().With("round_of_work").total(), 0);
}

TEST_P(SamplingTest, SamplesLostToAFullRingAreCountedEvenIfNoneFollows) {
  Subprocess& program = StartProgram("split", {"800"});
  // Each CPU has a ring, and two would hold all its samples.
  OutputOf({"taskset", "--cpu-list", "--pid", std::to_string(sched_getcpu()), PidOf(program)});
  const Subprocess& daemon = AttachTo(program, {"--period=250us"});
  daemon.Signal(SIGSTOP);
  program.Tell();
  const double cpu_ms = 1000 * program.Wait().cpu_seconds;
  daemon.Signal(SIGCONT);

  const v1::Header header = FetchMessage().header();
  EXPECT_GE(header.losses().ring_full(), 200);
  EXPECT_TRUE(IsNearCount(header.sample_count() + header.losses().ring_full(), 4 * cpu_ms));
  EXPECT_EQ(header.losses().unexplained(), 0);
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("fell behind"));
}

TEST_F(ProfdTest, AShortStackTakesOnlyAPartOfItsCopyInTheRing) {
  REQUIRE_ROOT();
  Subprocess& program = StartProgram("split", {"2000"});
  const Subprocess& daemon = AttachTo(program, {"--stack-copy=63K"});
  daemon.Signal(SIGSTOP);
  program.Tell();
  program.Wait();
  daemon.Signal(SIGCONT);

  const Folded profile = Fetch();
  EXPECT_GE(profile.total(), Status().ring_bytes() / (17 * 1024));
  EXPECT_GE(profile.PercentWith("_start;*;*;main"), 99) << profile;
}

TEST_F(ProfdTest, AnOldWaitKeepsNoLaterChildInMemory) {
  REQUIRE_ROOT();
  Subprocess& shell =
      Spawn({"sh", "-c",
             "read go; for i in $(seq 30); do echo | $0 10; done; echo ran; read go; echo | $0 1e9",
             Install("tests/programs/split")});
  AttachTo(shell, {"--buffer=256K", "--period=100us"});
  Ctl({"fetch", "--kind=wall", "--duration=100ms"});
  shell.Tell();
  shell.Await("ran");
  shell.Tell();
  WaitUntil("the children to be forgotten", [&] { return Status().targets_size() < 10; });
}

TEST_P(SamplingTest, DetachKeepsSamplesAndClearDropsThem) {
  const std::string pid = PidOf(StartEndlessSplit());
  AwaitSamples(50);
  Ctl({"detach", pid});
  EXPECT_EQ(Status().targets(0).state(), v1::Target::DETACHED);
  const uint64_t kept = Fetch().With("round_of_work").total();
  EXPECT_GE(kept, 45);

  // Another target's samples show that time has passed.
  Subprocess& other = StartProgram("named_a");
  Ctl({"attach", PidOf(other)});
  other.Tell();
  other.Wait();
  EXPECT_GE(Fetch().With("in_a").total(), 200 - CountTolerance(200));
  EXPECT_EQ(Fetch().With("round_of_work").total(), kept);

  Ctl({"clear"});
  EXPECT_EQ(Fetch().total(), 0);
  Ctl({"attach", pid});
  AwaitSamples(50);
  EXPECT_GE(Fetch().PercentWith("main;round_of_work"), 95);
}

TEST_P(SamplingTest, SamplesKeepTheirWeightWhenThePeriodChanges) {
  Subprocess& program = StartProgram("host", {Install("tests/programs/liba.so")});
  AttachTo(program, {"--period=500us", "--stack-copy=4K"});
  Subprocess& later = StartProgram("family", {"fork"});
  Ctl({"attach", PidOf(later)});
  program.Tell();
  program.Await("unloaded");
  Ctl({"set", "--period=250us"});
  later.Tell();
  later.Wait();

  const Folded profile = Fetch();
  // At the longer period, the three would have 1,200 samples.
  for (const char* function : {"in_a", "in_parent", "in_child"}) {
    EXPECT_NEAR(profile.PercentWith(function), 33.3, ShareTolerance(33.3, 1200)) << profile;
  }
  EXPECT_TRUE(IsNearCount(FetchMessage().header().sample_count(), 400 + 800 + 800));
}

TEST_P(SamplingPerThreadTest, DepthChangesOnALiveTarget) {
  StartEndlessSplit();
  Ctl({"set", "--depth=2"});
  Ctl({"clear"});
  AwaitSamples(100);
  EXPECT_GE(Fetch().PercentWith("[Truncated];round_of_work"), 90) << Fetch();
}

TEST_P(SamplingTest, TheTargetRunsOnWhenProfdIsKilled) {
  Subprocess& program = StartProgram("split", {"400"});
  Subprocess& daemon = AttachTo(program);
  program.Tell();
  AwaitSamples(20);
  daemon.Signal(SIGKILL);
  EXPECT_EQ(program.Wait().status, 0);
}

TEST_P(SamplingPerThreadTest, AnEmptyProfileSaysWhy) {
  StartDaemon();
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("No process is attached"));
  Ctl({"attach", PidOf(StartProgram("split", {"1"}))});
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("no CPU time"));
}

using NamespaceTest = ProfdTest;

TEST_F(NamespaceTest, PerCpuEventsWorkInsideAPidNamespace) {
  REQUIRE_ROOT();
  events_ = "per-cpu";
  const std::string output = scratch_.PathOf("out.folded");
  const Argv inner = {"unshare", "--pid", "--fork", Install("tests/programs/family"), "fork"};
  Subprocess& daemon = Spawn(Argv{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"} +
                             Profd(kDenseSampling + Argv{"-o", output, "--"} + inner));
  daemon.Tell();
  ASSERT_EQ(daemon.Wait().status, 0);
  const Folded profile(OutputOf({"cat", output}));
  EXPECT_TRUE(IsNearCount(profile.With("in_parent").total(), 200 * kDenseSamplesPerMs)) << profile;
  EXPECT_TRUE(IsNearCount(profile.With("in_child").total(), 200 * kDenseSamplesPerMs)) << profile;
}

}  // namespace
}  // namespace profd::testing
