// What is sampled, what is stored, and how every loss is accounted for.

#include <gmock/gmock.h>
#include <sched.h>

#include <csignal>

#include "tests/support/harness.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class SamplingTest : public BothEventsTest {
 protected:
  Subprocess& StartEndlessSplit(const Argv& daemon_arguments = {}) {
    Subprocess& program = StartProgram("split", {"1e9"});
    AttachTo(program, daemon_arguments);
    program.Tell();
    return program;
  }
};
WITH_BOTH_EVENTS(SamplingTest);

TEST_P(SamplingTest, MeasuresAKnownSplitWithoutFramePointers) {
  const double cpu_ms = 1000 * RunAttached("split", {"1500"}).Wait().cpu_seconds;
  const Folded profile = Fetch();
  EXPECT_NEAR(profile.total(), cpu_ms, 0.1 * cpu_ms);
  EXPECT_NEAR(profile.PercentWith("main;round_of_work;sixty"), 60, 3) << profile;
  EXPECT_NEAR(profile.PercentWith("main;round_of_work;thirty"), 30, 3) << profile;
  EXPECT_NEAR(profile.PercentWith("main;round_of_work;ten"), 10, 3) << profile;
  EXPECT_GE(profile.PercentWith("_start;*;*;main"), 99) << profile;
  // The rest is the kernel's, switching between this and whatever else runs.
  EXPECT_GE(profile.PercentWith("Native"), 80) << profile;
  EXPECT_EQ(Status().events(), events_);
}

TEST_P(SamplingTest, SystemTimeIsTaggedKernelOrReportedAsUnsampled) {
  RunAttached("stacks", {"call_kernel"});
  const v1::GetStatusResponse status = Status();
  if (status.samples_kernel()) {
    const Folded profile = Fetch();
    EXPECT_GE(profile.With("main;call_kernel;syscall").PercentWith("Kernel"), 95) << profile;
    EXPECT_GE(profile.total(), 250);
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
  EXPECT_NEAR(header.sample_count() + header.losses().ring_full(), 4 * cpu_ms, 0.4 * cpu_ms);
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

TEST_P(SamplingTest, TheOldestSamplesLeaveAFullBuffer) {
  StartEndlessSplit({"--buffer=64K", "--period=100us", "--stack-copy=2K"});
  WaitUntil("samples to age out", [&] { return Status().losses().aged_out() > 1000; });
  const v1::GetStatusResponse status = Status();
  EXPECT_LE(status.stored_bytes(), 64 * 1024);
  EXPECT_GE(status.samples_stored(), 1000);
  EXPECT_EQ(status.targets(0).samples(), status.samples_stored() + status.losses().aged_out());
  EXPECT_GT(FetchMessage().header().losses().aged_out(), 1000);
  EXPECT_GE(Fetch().PercentWith("main;round_of_work"), 98);
}

TEST_P(SamplingTest, WindowsSelectByTime) {
  StartEndlessSplit();
  AwaitSamples(400);
  v1::FetchRequest request;
  request.set_duration_ns(200'000'000);
  const uint64_t asked = FetchMessage().header().end_ns();
  const v1::Profile next = FetchMessage(request);
  EXPECT_GE(next.header().start_ns(), asked);
  EXPECT_EQ(next.header().end_ns() - next.header().start_ns(), 200'000'000);
  ASSERT_GT(next.samples().time_ns_size(), 0);
  EXPECT_GE(next.samples().time_ns(0), next.header().start_ns());
  EXPECT_LT(*next.samples().time_ns().rbegin(), next.header().end_ns());

  EXPECT_LE(Fetch({"--last", "100ms"}).total(), 105);
  EXPECT_LE(Fetch({"--duration", "100ms"}).total(), 105);
  EXPECT_GE(Fetch({"--last", "1h"}).total(), 400);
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
  EXPECT_GE(Fetch().With("in_a").total(), 150);
  EXPECT_EQ(Fetch().With("round_of_work").total(), kept);

  Ctl({"clear"});
  EXPECT_EQ(Fetch().total(), 0);
  Ctl({"attach", pid});
  AwaitSamples(50);
  EXPECT_GE(Fetch().PercentWith("main;round_of_work"), 95);
}

TEST_P(SamplingTest, SamplesKeepTheirWeightWhenThePeriodChanges) {
  Subprocess& program = StartProgram("host", {Install("tests/programs/liba.so")});
  AttachTo(program, {"--period=2ms"});
  Subprocess& later = StartProgram("family", {"fork"});
  Ctl({"attach", PidOf(later)});
  program.Tell();
  program.Await("unloaded");
  Ctl({"set", "--period=500us"});
  later.Tell();
  later.Wait();

  const Folded profile = Fetch();
  for (const char* function : {"in_a", "in_parent", "in_child"}) {
    EXPECT_NEAR(profile.PercentWith(function), 33.3, 5) << profile;
  }
  EXPECT_NEAR(FetchMessage().header().sample_count(), 100 + 400 + 400, 120);
}

TEST_P(SamplingTest, DepthChangesOnALiveTarget) {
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

TEST_P(SamplingTest, AnEmptyProfileSaysWhy) {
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
                             Profd(Argv{"-o", output, "--"} + inner));
  daemon.Tell();
  ASSERT_EQ(daemon.Wait().status, 0);
  const Folded profile(OutputOf({"cat", output}));
  EXPECT_NEAR(profile.With("in_parent").total(), 200, 40) << profile;
  EXPECT_NEAR(profile.With("in_child").total(), 200, 40) << profile;
}

}  // namespace
}  // namespace profd::testing
