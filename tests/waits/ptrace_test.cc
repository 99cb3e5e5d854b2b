// The ptrace sampler gives the profiles that perf does, and its stops go unnoticed.

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <csignal>
#include <random>
#include <thread>

#include "collector/proc/proc_dir.h"
#include "tests/support/sampled.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::HasSubstr;

bool EveryThread(const Subprocess& program, const std::function<bool(const ProcStatus&)>& holds) {
  const ProcDir dir = ProcDir::Open(program.pid()).value();
  return std::ranges::all_of(dir.Threads(),
                             [&](pid_t tid) { return holds(dir.ThreadStatus(tid).value()); });
}

bool IsFree(const ProcStatus& thread) {
  return thread.tracer == 0 && thread.state != 't' && thread.state != 'T';
}

bool IsStopped(const ProcStatus& thread) { return thread.tracer == 0 && thread.state == 'T'; }

class PtraceTest : public ProfdTest {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    sampler_ = "ptrace";
  }

  std::string Refusal(const Subprocess& program) {
    const Outcome outcome = Spawn(Profd({"--pid", PidOf(program)})).Wait();
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  }
};

TEST_F(PtraceTest, MeasuresAKnownSplitWherePerfIsForbidden) {
  DropPrivilege();
  spawn_options_.prepare = [] { DenySystemCall(SYS_perf_event_open); };
  sampler_ = "perf";
  EXPECT_THAT(Refusal(StartProgram("split", {"1"})),
              AllOf(HasSubstr("--sampler=ptrace"), HasSubstr("EINTR")));

  sampler_ = "ptrace";
  const double cpu_ms = 1000 * RunAttached("split", {"2000"}).Wait().cpu_seconds;
  const Folded profile = Fetch();
  // The count follows the scheduler's, so only where the samples fall is left to chance.
  EXPECT_NEAR(profile.total(), cpu_ms, 0.1 * cpu_ms);
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;sixty", 60));
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;thirty", 30));
  EXPECT_TRUE(HasShare(profile, "main;round_of_work;ten", 10));
  EXPECT_GE(profile.PercentWith("_start;*;*;main"), 99) << profile;
  EXPECT_EQ(Status().sampler(), "ptrace");
}

TEST_F(PtraceTest, FollowsACommandThroughForkAndExecAndKeepsItsStatus) {
  Install("tests/programs/split");
  const Outcome outcome =
      Spawn(Profd({"-o", "out.folded", "--", "sh", "-c", "echo | ./split 300; exit 7"})).Wait();
  EXPECT_EQ(outcome.status, 7) << outcome.err;
  const Folded profile(OutputOf({"cat", scratch_.PathOf("out.folded")}));
  EXPECT_GE(profile.Complete().With("main;round_of_work").total(), 240) << profile;
}

TEST_F(PtraceTest, TimeThatItCannotSampleIsCounted) {
  Subprocess& shell =
      Spawn({"sh", "-c",
             "echo ready; read go; for i in $(seq 300); do /bin/true; done; echo done; read end"});
  shell.Await("ready");
  AttachTo(shell);
  shell.Tell();
  shell.Await("done");
  WaitUntil("the brief children to be counted",
            [&] { return Status().losses().unsampled_ns() > 30e6; });
}

TEST_F(PtraceTest, ATargetSurvivesProfdBeingKilledAtAnyInstant) {
  Subprocess& program = StartProgram("signals");
  std::minstd_rand random;
  for (int round = 0; round < 200; ++round) {
    Subprocess daemon(Profd({"--pid", PidOf(program), "--period=50us"}), spawn_options_);
    daemon.Await("profd: ready");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
    daemon.Signal(SIGKILL);
    daemon.Wait();
    ASSERT_TRUE(program.running()) << round;
    ASSERT_TRUE(EveryThread(program, IsFree)) << round;
  }
  program.Tell();
  EXPECT_EQ(program.Wait().status, 0) << "a signal was lost or doubled";
}

TEST_F(PtraceTest, StopAndContinueFromElsewhereKeepTheirMeaning) {
  const Subprocess& program = StartProgram("waits", {"crowd"});
  Subprocess& daemon = AttachTo(program, {"--period=100us"});
  for (int round = 0; round < 60; ++round) {
    program.Signal(SIGSTOP);
    std::this_thread::sleep_for(milliseconds(round % 2 * 5));
    if (round % 4 == 1) WaitUntil("the stop", [&] { return EveryThread(program, IsStopped); });
    program.Signal(SIGCONT);
    std::this_thread::sleep_for(milliseconds(5));
  }
  AwaitSamples(Status().samples_taken() + 100);
  daemon.Signal(SIGTERM);
  EXPECT_EQ(daemon.Wait().status, 0);
  EXPECT_TRUE(EveryThread(program, IsFree));
}

TEST_F(PtraceTest, AStoppedTargetStaysStopped) {
  const Subprocess& program = StartProgram("waits", {"busy"});
  program.Signal(SIGSTOP);
  WaitUntil("the stop", [&] { return EveryThread(program, IsStopped); });
  AttachTo(program);
  EXPECT_EQ(Fetch({"--duration=100ms"}).total(), 0);
  EXPECT_TRUE(EveryThread(program, IsStopped));
  program.Signal(SIGCONT);
  AwaitSamples(20);
}

TEST_F(PtraceTest, ATargetUnderGdbIsRefusedAndPerfStillSeesIt) {
  const Subprocess& program = StartProgram("waits", {"busy"});
  const Subprocess& gdb = Spawn({"gdb", "-nx", "-q", "--readnever", "-p", PidOf(program)});
  WaitUntil("gdb to stop it", [&] {
    return EveryThread(program, [](const ProcStatus& it) { return it.state == 't'; });
  });
  EXPECT_THAT(Refusal(program), AllOf(HasSubstr("already traced by gdb (pid " + PidOf(gdb)),
                                      HasSubstr("--sampler=perf")));
  sampler_ = "perf";
  AttachTo(program);
  EXPECT_THAT(Ctl({"stacks"}), AllOf(HasSubstr("1 thread traced"), HasSubstr("spin")));
}

TEST_F(PtraceTest, ATargetThatIsNotDumpableIsRefused) {
  DropPrivilege();
  const Subprocess& program = StartProgram("waits", {"private"});
  program.Tell();
  program.Await("went");
  EXPECT_THAT(Refusal(program), AllOf(HasSubstr("not dumpable"), HasSubstr("CAP_SYS_PTRACE")));
}

using TimeoutsTest = EverySamplerTest;
WITH_EVERY_SAMPLER(TimeoutsTest);

TEST_P(TimeoutsTest, NoCallIsInterruptedOrStretched) {
  Subprocess& program = StartProgram("timeouts");
  AttachTo(program, {"--period=100us", "--stack-copy=4K"});
  const Folded waits = Fetch({"--kind=off-cpu", "--duration=900ms"});
  for (const char* call : {"epoll_wait", "rt_sigtimedwait", "recvfrom"}) {
    EXPECT_GT(waits.With(std::string("Blocked;") + call).total(), 0) << call;
  }
  Ctl({"stacks"});
  AwaitSamples(500);
  program.Tell();
  EXPECT_THAT(program.Wait().out, HasSubstr(" calls: 0 interrupted, 0 stretched"));
}

}  // namespace
}  // namespace profd::testing
