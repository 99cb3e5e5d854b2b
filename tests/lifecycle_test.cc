// Targets are followed through new threads, forks, execs and exits.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "base/io/file.h"
#include "collector/proc/proc_dir.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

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
    RunAttached("named_a", {how, Install("tests/programs/named_b")});
    const Folded profile = Fetch();
    EXPECT_NEAR(profile.PercentWith("main;in_a"), 50, 7.5) << profile;
    EXPECT_NEAR(profile.PercentWith("main;in_b"), 50, 7.5) << profile;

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

TEST_P(LifecycleTest, ThreadsFromBeforeAndAfterTheAttachAreSampled) {
  RunAttached("family", {"threads"});
  for (const char* thread : {"before", "after"}) {
    const Folded profile = Fetch({"--thread", thread});
    EXPECT_NEAR(profile.Complete().With("worker").total(), 200, 40) << thread << profile;
  }
}

TEST_P(LifecycleTest, AForkedChildIsNamedFromItsParentsMappingsUnderItsOwnPid) {
  const Subprocess& parent = RunAttached("family", {"fork"});
  const Folded of_child = Fetch({"--pid", parent.Await("child ")});
  EXPECT_GE(of_child.PercentWith("in_child"), 95) << of_child;
  EXPECT_NEAR(of_child.Complete().total(), 200, 40);
  const Folded of_parent = Fetch({"--pid", PidOf(parent), "--no-children"});
  EXPECT_GE(of_parent.PercentWith("in_parent"), 95) << of_parent;
}

TEST_P(LifecycleTest, NoChildrenLeavesForksOut) {
  RunAttached("family", {"fork"}, {"--no-children"});
  EXPECT_GE(Fetch().With("in_parent").total(), 150);
  EXPECT_EQ(Fetch().With("in_child").total(), 0);
}

TEST_P(LifecycleTest, NoChildrenStillFollowsThreads) {
  RunAttached("family", {"threads"}, {"--no-children"});
  EXPECT_GE(Fetch({"--thread=after"}).total(), 150);
}

TEST_P(LifecycleTest, NamesChangeAtExec) { ExpectNamesToChangeAtExec("exec"); }

TEST_P(LifecycleTest, NamesChangeAtExecFromASecondThread) {
  ExpectNamesToChangeAtExec("thread-exec");
}

TEST_P(LifecycleTest, SampledAndUnsampledTimeAddUpWhenThreadsChurnDuringTheAttach) {
  const Subprocess& program = StartProgram("family", {"churn"});
  AttachTo(program, {"--stack-copy=4K"});
  Stop(program);
  // The events also count interrupts and stolen time, which come and go. A thread that was missed
  // or doubled would be so in every window.
  double unsampled_ms = 0;
  WaitUntil("a window that adds up to within 5%", [&] {
    Ctl({"clear"});
    const double start_ms = CpuMilliseconds(program.pid());
    program.Signal(SIGCONT);
    WaitUntil("CPU time", [&] { return CpuMilliseconds(program.pid()) > start_ms + 2000; });
    Stop(program);
    const double cpu_ms = CpuMilliseconds(program.pid()) - start_ms;
    const v1::Header header = FetchMessage().header();
    unsampled_ms = header.losses().unsampled_ns() / 1e6;
    const double counted_ms = header.sample_count() + unsampled_ms;
    std::cout << counted_ms << " ms counted of " << cpu_ms << '\n';
    return std::abs(counted_ms - cpu_ms) <= 0.05 * cpu_ms;
  });
  if (per_cpu()) {
    EXPECT_EQ(unsampled_ms, 0);
    EXPECT_GT(Fetch().With("chain_link").total(), 0);
  } else {
    EXPECT_GT(unsampled_ms, 0);
  }
}

TEST_P(LifecycleTest, AThreadIdStandsForItsProcess) {
  Subprocess& program = StartProgram("family", {"threads"});
  const pid_t thread = ProcDir::Open(program.pid())->Threads().back();
  ASSERT_NE(thread, program.pid());
  StartDaemon({"--pid", std::to_string(thread)});
  program.Tell();
  program.Wait();
  EXPECT_EQ(Status().targets(0).pid(), program.pid());
  EXPECT_GE(Fetch({"--thread=after"}).total(), 150);
}

TEST_P(LifecycleTest, AProcessOutlivesItsFirstThread) {
  RunAttached("family", {"orphan"});
  EXPECT_GE(Fetch().With("survivor;early_worker;worker").Complete().total(), 150) << Fetch();
  EXPECT_EQ(Status().targets(0).state(), v1::Target::EXITED);
}

TEST_P(LifecycleTest, ACrashEndsAWaitingFetchWithTheSamplesSoFar) {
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
  EXPECT_NEAR(profile.With("main;in_a").total(), 200, 40) << profile;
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
