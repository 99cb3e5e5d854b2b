// `profctl stacks`.

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>

#include <csignal>
#include <map>

#include "collector/proc/proc_dir.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class StacksTest : public EverySamplerTest {
 protected:
  // By name.
  std::map<std::string, v1::ThreadStack> Threads() {
    v1::GetStacksResponse stacks;
    EXPECT_TRUE(
        google::protobuf::util::JsonStringToMessage(Ctl({"stacks", "--json"}), &stacks).ok());
    std::map<std::string, v1::ThreadStack> threads;
    for (const v1::ThreadStack& thread : stacks.processes().at(0).threads())
      threads[thread.name()] = thread;
    return threads;
  }
};
WITH_EVERY_SAMPLER(StacksTest);

// Innermost first: "f;g;".
std::string Chain(const v1::ThreadStack& thread) {
  std::string chain;
  for (const v1::StackEntry& frame : thread.frames()) chain += frame.function() + ";";
  return chain;
}

TEST_P(StacksTest, ShowsADeadlockWithLinesAndGroupsWhatIsAlike) {
  AttachTo(StartProgram("waits_unoptimized", {"deadlock"}));
  std::map<std::string, v1::ThreadStack> threads;
  WaitUntil("the deadlock", [&] {
    threads = Threads();
    return Chain(threads["forwards"]).find("take_lock;lock_forwards;") != std::string::npos &&
           Chain(threads["backwards"]).find("take_lock;lock_backwards;") != std::string::npos &&
           threads["forwards"].system_call() == "futex" &&
           threads["backwards"].system_call() == "futex";
  });
  EXPECT_EQ(threads["forwards"].state(), "sleeping");
  EXPECT_EQ(threads["forwards"].walk_end(), v1::WALK_END_COMPLETE);
  EXPECT_EQ(threads["forwards"].frames(0).module() == "[kernel]", privileged());

  const std::string text = Ctl({"stacks"});
  EXPECT_THAT(text, HasSubstr("6 threads in 4 stacks"));
  EXPECT_THAT(text, ContainsRegex("1 thread sleeping in futex +forwards \\([0-9]+\\)"));
  EXPECT_THAT(text, ContainsRegex("3 threads sleeping in poll +idle \\([0-9]+, [0-9]+, [0-9]+\\)"));
  EXPECT_THAT(text, ContainsRegex("lock_backwards +waits.c:[0-9]+"));
}

TEST_P(StacksTest, ShowsAThreadRunningAndThenStopped) {
  const Subprocess& program = StartProgram("waits_unoptimized", {"busy"});
  AttachTo(program);
  WaitUntil("a sample", [&] {
    const v1::ThreadStack spinner = Threads()["spinner"];
    return spinner.state() == "running" && Chain(spinner).find("work;spin;") != std::string::npos;
  });
  program.Signal(SIGSTOP);
  WaitUntil("the stop", [&] { return Threads()["spinner"].state() == "stopped"; });
  const v1::ThreadStack spinner = Threads()["spinner"];
  EXPECT_THAT(Chain(spinner), HasSubstr("spin;"));
  EXPECT_EQ(spinner.walk_end(), v1::WALK_END_COMPLETE) << spinner.DebugString();
  EXPECT_EQ(ProcDir::Open(program.pid())->ThreadStatus(spinner.tid())->state, 'T');
}

class StacksCommandTest : public ProfdTest {};

TEST_F(StacksCommandTest, FoldsRecursionAndSaysWhereItIsCut) {
  AttachTo(StartProgram("waits", {"asleep"}), {"--no-kernel-frames"});
  EXPECT_THAT(Ctl({"stacks"}),
              AllOf(HasSubstr("recurse_and_wait ×200"), HasSubstr("wait_deep_down")));
  Ctl({"set", "--depth=20"});
  EXPECT_THAT(Ctl({"stacks"}),
              ContainsRegex("\\[Truncated\\] +see more with `profctl set --depth`"));
}

TEST_F(StacksCommandTest, AnotherUserSeesOnlyTheirOwnThreadsAndWaits) {
  REQUIRE_ROOT();
  const Subprocess& roots = StartProgram("waits", {"asleep"});
  AttachTo(roots);
  DropPrivilege();
  const std::string theirs = PidOf(StartProgram("waits_unoptimized", {"deadlock"}));
  Ctl({"attach", theirs});
  const std::string other = PidOf(roots);
  for (const Argv& command :
       {Argv{"stacks"}, Argv{"fetch", "--kind=wall", "--duration=100ms", "--format=folded"}}) {
    const std::string shown = Ctl(command);
    EXPECT_THAT(shown,
                AllOf(HasSubstr("lock_forwards"), ::testing::Not(HasSubstr("wait_deep_down"))));
    const Outcome refused = Spawn(Profctl(command + Argv{"--pid", other})).Wait();
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("no permission"));
  }
}

TEST_F(StacksCommandTest, SaysWhatToDoWithoutATarget) {
  StartDaemon();
  EXPECT_THAT(Ctl({"stacks"}), HasSubstr("profctl attach PID"));
  const Outcome outcome = Spawn(Profctl({"stacks", "--pid=99999999"})).Wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("99999999"));
}

}  // namespace
}  // namespace profd::testing
