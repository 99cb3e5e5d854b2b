// Targets are followed through new threads, forks, execs and exits.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "base/io/file.h"
#include "collector/proc/proc_dir.h"
#include "tests/support/harness.h"
#include "tests/support/sampled.h"
#include "tests/support/steal_meter.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

// Each function of these programs runs for 200 ms.
constexpr int kSamplesEach = 200 * kDenseSamplesPerMs;

double CpuMilliseconds(pid_t pid) { return 1000 * CpuSecondsOf(pid); }

void Stop(const Subprocess& process) {
  process.Signal(SIGSTOP);
  WaitUntil("it to stop", [&, last = -1.0]() mutable {
    const bool stopped = ProcDir::Open(process.pid())->Status()->state == 'T';
    const double now = CpuMilliseconds(process.pid());
    return std::exchange(last, now) == now && stopped;
  });
}

class LifecycleTest : public BothEventsTest {
 protected:
  void ExpectNamesToChangeAtExec(const std::string& how) {
    RunAttached("named_a", {how, Install("tests/programs/named_b")}, kDenseSampling);
    const Folded profile = Fetch();
    EXPECT_TRUE(HasShare(profile, "main;in_a", 50));
    EXPECT_TRUE(HasShare(profile, "main;in_b", 50));

    const v1::Profile message = FetchMessage();
    std::string order;
    for (const uint32_t stack : message.samples().stack()) {
      const v1::Location& leaf = message.locations(message.stacks().location(stack - 1));
      const std::string& name = message.codes(leaf.code()).name();
      if (name.starts_with("in_") && !order.ends_with(name)) order += name;
    }
    EXPECT_EQ(order, "in_ain_b");
  }
};
WITH_BOTH_EVENTS(LifecycleTest);

using LifecyclePerThreadTest = LifecycleTest;
WITH_EVENTS(LifecyclePerThreadTest, "PerThread");

TEST_P(LifecycleTest, ThreadsFromBeforeAndAfterTheAttachAreSampled) {
  RunAttached("family", {"threads"}, kDenseSampling);
  for (const char* thread : {"before", "after"}) {
    const Folded profile = Fetch({"--thread", thread});
    EXPECT_TRUE(IsNearCount(profile.Complete().With("worker").total(), kSamplesEach))
        << thread << profile;
  }
}

TEST_P(LifecycleTest, AForkedChildIsNamedFromItsParentsMappingsUnderItsOwnPid) {
  const Subprocess& parent = RunAttached("family", {"fork"}, kDenseSampling);
  const Folded of_child = Fetch({"--pid", parent.Await("child ")});
  EXPECT_GE(of_child.PercentWith("in_child"), 95) << of_child;
  EXPECT_TRUE(IsNearCount(of_child.Complete().total(), kSamplesEach));
  const Folded of_parent = Fetch({"--pid", PidOf(parent), "--no-children"});
  EXPECT_GE(of_parent.PercentWith("in_parent"), 95) << of_parent;
}

TEST_P(LifecycleTest, NoChildrenLeavesForksOut) {
  RunAttached("family", {"fork"}, kDenseSampling + Argv{"--no-children"});
  EXPECT_TRUE(IsNearCount(Fetch().With("in_parent").total(), kSamplesEach));
  EXPECT_EQ(Fetch().With("in_child").total(), 0);
}

TEST_P(LifecycleTest, NoChildrenStillFollowsThreads) {
  RunAttached("family", {"threads"}, kDenseSampling + Argv{"--no-children"});
  EXPECT_TRUE(IsNearCount(Fetch({"--thread=after"}).total(), kSamplesEach));
}

TEST_P(LifecycleTest, NamesChangeAtExec) { ExpectNamesToChangeAtExec("exec"); }

TEST_P(LifecycleTest, NamesChangeAtExecFromASecondThread) {
  ExpectNamesToChangeAtExec("thread-exec");
}

TEST_P(LifecycleTest, SampledAndUnsampledTimeAddUpWhenThreadsChurnDuringTheAttach) {
  const Subprocess& program = StartProgram("family", {"churn"});
  AttachTo(program, {"--stack-copy=4K"});
  Stop(program);
  Ctl({"clear"});
  const StealMeter meter;
  const double start_ms = CpuMilliseconds(program.pid());
  program.Signal(SIGCONT);
  WaitUntil("CPU time", [&] { return CpuMilliseconds(program.pid()) > start_ms + 2000; });
  Stop(program);
  const double cpu_ms = CpuMilliseconds(program.pid()) - start_ms;
  const v1::Header header = FetchMessage().header();
  const double unsampled_ms = header.losses().unsampled_ns() / 1e6;
  // A thread that was missed or doubled would make 11%. Nine threads hold the CPUs at most ticks,
  // which leaves little to chance. But the events also count interrupts and stolen time.
  EXPECT_NEAR(header.sample_count() + unsampled_ms, cpu_ms, 0.05 * cpu_ms + meter.TakenMs());
  if (per_cpu()) {
    EXPECT_EQ(unsampled_ms, 0);
    EXPECT_GT(Fetch().With("chain_link").total(), 0);
  } else {
    EXPECT_GT(unsampled_ms, 0);
  }
}

TEST_P(LifecyclePerThreadTest, AThreadIdStandsForItsProcess) {
  Subprocess& program = StartProgram("family", {"threads"});
  const pid_t thread = ProcDir::Open(program.pid())->Threads().back();
  ASSERT_NE(thread, program.pid());
  StartDaemon(kDenseSampling + Argv{"--pid", std::to_string(thread)});
  program.Tell();
  program.Wait();
  EXPECT_EQ(Status().targets(0).pid(), program.pid());
  EXPECT_TRUE(IsNearCount(Fetch({"--thread=after"}).total(), kSamplesEach));
}

TEST_P(LifecycleTest, AProcessOutlivesItsFirstThread) {
  RunAttached("family", {"orphan"}, kDenseSampling);
  EXPECT_TRUE(
      IsNearCount(Fetch().With("survivor;early_worker;worker").Complete().total(), kSamplesEach))
      << Fetch();
  EXPECT_EQ(Status().targets(0).state(), v1::Target::EXITED);
}

TEST_P(LifecyclePerThreadTest, ACrashEndsAWaitingFetchWithTheSamplesSoFar) {
  Subprocess& program = StartProgram("split", {"1e9"});
  AttachTo(program, {"-o", scratch_.PathOf("end.folded")});
  Subprocess& fetch = Spawn(Profctl({"fetch", "--format=folded", "--duration=1h"}));
  program.Tell();
  AwaitSamples(600);
  program.Signal(SIGSEGV);
  EXPECT_GE(Folded(fetch.Wait().out).PercentWith("main;round_of_work"), 90);
  EXPECT_GE(Fetch().total(), 500);
  WaitUntil("the output file", [&] { return ReadFile(scratch_.PathOf("end.folded")).ok(); });
  EXPECT_EQ(Folded(*ReadFile(scratch_.PathOf("end.folded"))).total(), Fetch().total());
}

TEST_P(LifecycleTest, ACommandIsProfiledFromItsStartAndKeepsItsStatus) {
  const std::string output = scratch_.PathOf("out.folded");
  const std::string script = Install("tests/programs/named_a") + " now; echo done; exit 7";
  const Outcome outcome = Spawn(Profd({"-o", output, "--", "sh", "-c", script})).Wait();
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "done\n");
  const Folded profile(ReadFile(output).value());
  EXPECT_TRUE(IsNearCount(profile.With("main;in_a").total(), 200)) << profile;
  EXPECT_EQ(profile.With("profd::*").total(), 0) << profile;
  EXPECT_NE(access(socket_.c_str(), F_OK), 0) << "the socket was left behind";
}

TEST_P(LifecycleTest, ACommandStartsAsItWouldWithoutProfd) {
  const Argv report = {"sh", "-c",
                       "ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; ulimit -n; env"};
  spawn_options_.prepare = [] {
    const rlimit files{.rlim_cur = 200, .rlim_max = 4000};
    setrlimit(RLIMIT_NOFILE, &files);
  };
  const Outcome profiled = Spawn(Profd(Argv{"--"} + report)).Wait();
  EXPECT_EQ(profiled.out, Spawn(report).Wait().out);
  EXPECT_THAT(profiled.err, HasSubstr("CPU profile"));
}

TEST_P(LifecycleTest, ACommandRunsOnWhenProfdIsTerminated) {
  const std::string script = "echo waiting; read go; echo survived";
  Subprocess& daemon = Spawn(Profd({"--", "sh", "-c", script}));
  daemon.Await("waiting");
  daemon.Signal(SIGTERM);
  EXPECT_EQ(daemon.Wait().status, 0);
  daemon.Tell();
  WaitUntil("the command", [&] { return daemon.out().ends_with("survived\n"); });
}

}  // namespace
}  // namespace profd::testing
