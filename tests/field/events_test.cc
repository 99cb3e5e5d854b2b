// Work is found, and named, in whatever order threads and processes come and go.

#include <sys/resource.h>

#include <csignal>

#include "collector/proc/proc_dir.h"
#include "tests/field/field_test.h"
#include "tests/support/sampled.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using EventsTest = FieldTest;
WITH_BOTH_EVENTS(EventsTest);

TEST_P(EventsTest, WorkIsUnderItsOwnProcess) {
  const std::string program = Program("events");
  for (const char* scene :
       {"vfork_then_exec", "work_inside_vfork", "spawn", "double_fork", "parent_exits_first",
        "fork_from_a_thread", "leader_exits", "leader_exits_then_fork", "leader_exits_then_exec",
        "exec_among_threads", "failed_exec"}) {
    SCOPED_TRACE(scene);
    Subprocess& process = Start({program, scene});
    WaitUntil("the work", [&] { return process.out().find("worked in") != std::string::npos; });
    const Folded profile = Stacks({"--pid", process.Await("worked in ")});
    ExpectWhole(profile, "work");
    EXPECT_EQ(Stacks().With("work").total(), profile.With("work").total());
    EXPECT_EQ(process.Wait().status, 0);
  }
  WaitUntil("all to be seen to have ended", [&] {
    return std::ranges::count(Status().targets(), v1::Target::RUNNING, &v1::Target::state) == 0;
  });
}

TEST_P(EventsTest, ARenamedThreadKeepsItsOldNameForItsOldSamples) {
  ProfileToEnd({Program("events"), "rename_thread"});
  const Folded before = Stacks({"--thread=events"});
  const Folded after = Stacks({"--thread=re) named\n"});
  ExpectWhole(before, "before_work");
  ExpectWhole(after, "work");
  EXPECT_EQ(before.With("work").total() + after.With("before_work").total(), 0);
}

using HarmlessTest = EverySamplerTest;
WITH_EVERY_SAMPLER(HarmlessTest);

TEST_P(HarmlessTest, AProgramThatKeepsExecingFinishes) {
  Subprocess& target = StartReady({Install("tests/heap/target")});
  StartDaemon();
  const std::string pid = PidOf(target);
  Ctl({"attach", pid});
  target.Tell("exec 1000");
  while (target.running() && target.out().find("last program") == std::string::npos) {
    // An attach may meet an exec, and fail.
    for (const char* command : {"detach", "attach"})
      RunToEnd(Profctl({command, pid}), spawn_options_);
  }
  target.Tell("exit");
  EXPECT_EQ(target.Wait().status, 0);
  EXPECT_GT(Status().samples_taken(), 0);
}

TEST_P(HarmlessTest, AStrictFilterIsNeverTripped) {
  Subprocess& target = StartReady({Install("tests/heap/target"), "churn 1 1", "only-io"});
  AttachTo(target);
  target.Tell("churn 4000000000 100");
  AwaitSamples(100);
  EXPECT_GE(Fetch().PercentWith(kToMain), 95) << Fetch();
  EXPECT_TRUE(target.running());
}

TEST_P(HarmlessTest, AStoppedTargetStaysStoppedAndIsSampledWhenItGoesOn) {
  const Subprocess& target = StartProgram("split", {"100000"});
  const auto is_stopped = [&] { return ProcDir::Open(target.pid())->Status()->state == 'T'; };
  target.Tell();
  target.Signal(SIGSTOP);
  WaitUntil("the stop", is_stopped);
  AttachTo(target);
  Ctl({"stacks"});
  EXPECT_TRUE(is_stopped());
  WaitUntil("samples", [&] {
    target.Signal(SIGCONT);
    const bool has_enough = Status().samples_taken() > 50;
    target.Signal(SIGSTOP);
    return has_enough;
  });
  WaitUntil("the stop", is_stopped);
  EXPECT_GE(Fetch().PercentWith("main;round_of_work"), 90) << Fetch();
}

class ResourcesTest : public ProfdTest {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    REQUIRE_ROOT();
  }

  void Limit(int resource, rlim_t value) {
    spawn_options_.prepare = [=] { LimitResource(resource, value); };
  }
};

TEST_F(ResourcesTest, PerCpuEventsNeedFewDescriptorsForManyThreads) {
  events_ = "per-cpu";
  // What each CPU takes comes on top.
  Limit(RLIMIT_NOFILE, 256 + 8 * sysconf(_SC_NPROCESSORS_ONLN));
  RunAttached("family", {"crowd"}, kDenseSampling);
  EXPECT_TRUE(IsNearCount(Fetch({"--thread=crowd"}).Complete().With("worker").total(),
                          200 * kDenseSamplesPerMs))
      << Fetch();
}

TEST_F(ResourcesTest, SeveralTargetsShareSmallRings) {
  // The kernel's allowance is per user, and other tests run as other users.
  spawn_options_.user = kNobody - 3;
  Limit(RLIMIT_MEMLOCK, 0);
  StartDaemon({"--stack-copy=2K"});
  std::vector<Subprocess*> targets;
  for (int i = 0; i < 4; ++i) {
    targets.push_back(&StartProgram("named_a"));
    Ctl({"attach", PidOf(*targets.back())});
  }
  for (Subprocess* target : targets) {
    target->Tell();
    target->Wait();
    EXPECT_GE(Fetch({"--pid", PidOf(*target)}).With("main;in_a").total(), 100);
  }
}

}  // namespace
}  // namespace profd::testing
