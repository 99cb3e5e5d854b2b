// Stacks reach from the kernel to their own first frame, however deep, and never to another's.

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/support/samplers.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class WholeStacksTest : public ProfdTest {};

using DeepTest = EverySamplerTest;
WITH_EVERY_SAMPLER(DeepTest);

TEST_P(DeepTest, TwoHundredLargeFramesAreComplete) {
  const Subprocess& program = StartProgram("callers", {"steady"});
  AttachTo(program);
  program.Tell();
  WaitUntil("whole stacks", [&] { return Status().targets(0).complete_stacks() >= 200; });
  const Folded deep = Fetch({"--duration=400ms", "--tags=none"}).With("leaf_of_a");
  const Folded whole = deep.With("main;caller_a;" + Repeated("recurse", 200) + "leaf_of_a");
  EXPECT_GE(whole.total(), 0.95 * deep.total()) << deep;
  EXPECT_EQ(deep.Complete().total(), whole.total()) << deep;
  EXPECT_GT(Status().settings().stack_copy_bytes(), 60'000);
  if (GetParam() == "Ptrace") return;
  EXPECT_GE(FetchMessage().header().continued_stacks(), whole.total());
  EXPECT_GE(Status().targets(0).continued_stacks(), whole.total());
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("continued beyond the copy"));
}

TEST_F(WholeStacksTest, OneHugeFrameIsComplete) {
  StartDaemon();
  for (const std::string name : {"huge", "untouched"}) {
    Subprocess& program = StartProgram("callers", {name});
    const std::string pid = PidOf(program);
    Ctl({"attach", pid});
    program.Tell();
    // Stacks are cut at first, and whenever profd is kept from reading the live one.
    const std::string whole = "_start;*;*;main;" + name + ";leaf_of_a";
    Folded huge("");
    WaitUntil("200 whole stacks", [&] {
      huge = Fetch({"--pid", pid}).With("leaf_of_a");
      return huge.With(whole).total() >= 200;
    });
    EXPECT_EQ(huge.Complete().Without(whole).total(), 0) << huge;
    program.Signal(SIGKILL);
  }
}

class AlternatingTest : public WholeStacksTest,
                        public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(, AlternatingTest,
                         ::testing::Values("fast", "medium", "slow", "rare", "stale"),
                         [](const auto& test) { return test.param; });

TEST_P(AlternatingTest, CallersOfOneRecursionAreNotMixedUp) {
  const Subprocess& program = StartProgram("callers", {GetParam()});
  AttachTo(program);
  program.Tell();
  AwaitSamples(1200);
  const Folded profile = Fetch();
  const Folded whole = profile.Complete();
  const uint64_t wrong =
      whole.With("leaf_of_a").Without("main;caller_a").total() +
      whole.With("leaf_of_b").Without("main;caller_b").Without("main;shallow_b").total();
  // The most that the rules for continuing a stack allow, on average.
  const double expected = 0.0014 * profile.total();
  EXPECT_LE(wrong, expected + CountTolerance(expected));
  std::cout << whole.total() << " of " << profile.total() << " complete, " << wrong << " wrong\n";
}

TEST_F(WholeStacksTest, TheStacksOfACompilerAreComplete) {
  Install("tests/programs/large_compile.cc");
  StartDaemon();
  Subprocess& compiler =
      Spawn({"sh", "-c", "read go; exec g++ -O1 -S -o /dev/null large_compile.cc"});
  Ctl({"attach", PidOf(compiler)});
  compiler.Tell();
  ASSERT_EQ(compiler.Wait().status, 0);
  const v1::Profile profile = FetchMessage();
  const auto count = [&](v1::WalkEnd end) {
    return std::ranges::count(profile.samples().walk_end(), end);
  };
  EXPECT_GE(profile.header().sample_count(), 1000);
  // The kernel frees the compiler's memory after its stack has gone.
  EXPECT_LE(count(v1::WALK_END_NO_USER_STACK), 0.03 * profile.header().sample_count());
  EXPECT_GE(count(v1::WALK_END_COMPLETE),
            0.995 * (profile.header().sample_count() - count(v1::WALK_END_DEPTH_LIMIT) -
                     count(v1::WALK_END_NO_USER_STACK)))
      << profile.header().DebugString();
}

TEST_F(WholeStacksTest, AFiberEndsAtItsOwnFirstFrame) {
  StartDaemon();
  for (const auto& [kind, depth] : {std::pair{"ucontext", 1}, {"null", 0}, {"planted", 1}}) {
    Subprocess& program = StartProgram("fibers", {kind});
    const std::string pid = PidOf(program);
    Ctl({"attach", pid});
    const Folded all = Fetch({"--kind=wall", "--duration=200ms", "--tags=none", "--pid", pid})
                           .Without("[Unsampled]")
                           // The first copy of a short sleep may be overtaken by its end.
                           .Without("[Truncated];clock_nanosleep");
    const Folded rooted = all.Complete().Where([at = depth](const Folded::Frames& frames) {
      return std::ssize(frames) > at && frames[at] == "fiber";
    });
    EXPECT_EQ(rooted.total(), all.total()) << kind << all;
    EXPECT_GT(rooted.With("fiber;work").total(), 0) << kind;
    EXPECT_GT(rooted.With("fiber;usleep").total(), 0) << kind;
    program.Signal(SIGKILL);
  }
}

class GoTest : public WholeStacksTest, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(, GoTest,
                         ::testing::Values("goroutines", "goroutines_stripped", "goroutines_pie"),
                         [](const auto& test) { return test.param; });

TEST_P(GoTest, EachStackEndsAtItsOwnFirstFrame) {
  AttachTo(StartProgram(GetParam()));
  AwaitSamples(500);
  const Folded profile = Fetch({"--tags=none", "--by=code"});
  const Folded leaf = profile.With("main.leaf");
  EXPECT_EQ(leaf.Complete().PercentWith("runtime.goexit*;main.compute;main.middle;main.leaf"), 100)
      << leaf;
  EXPECT_GE(profile.Complete().total(), 0.97 * profile.total()) << profile.With("[Truncated]");
  const Folded strays = profile.Complete().Where([](const Folded::Frames& frames) {
    return !::testing::Value(
        frames[0],
        ::testing::MatchesRegex(
            "runtime\\.(goexit|mstart|mcall|morestack|systemstack|rt0_go|sigtramp)(\\.abi0)?"));
  });
  EXPECT_EQ(strays.total(), 0) << strays;
  EXPECT_THAT(Ctl({"stacks"}), HasSubstr("main.awaitInput"));
}

TEST_F(WholeStacksTest, KernelFramesStandAboveTheCallAndShowNoAddress) {
  REQUIRE_ROOT();
  RunAttached("stacks", {"call_kernel"});
  const Folded profile = Fetch();
  EXPECT_GE(
      profile.Complete().PercentWith("main;call_kernel;syscall;entry_SYSCALL_64*;do_syscall_64"),
      90)
      << profile;
  const v1::Profile message = FetchMessage();
  for (const v1::Location& location : message.locations()) EXPECT_EQ(location.address() >> 56, 0);
  for (const v1::Code& code : message.codes()) {
    EXPECT_EQ((code.start() | code.end()) >> 56, 0);
    EXPECT_THAT(code.name(), Not(HasSubstr("ffff")));
  }
}

TEST_F(WholeStacksTest, KernelFramesAreNamedWithoutBpfToo) {
  REQUIRE_ROOT();
  spawn_options_.prepare = [] { DenySystemCall(SYS_bpf); };
  RunAttached("stacks", {"call_kernel"});
  EXPECT_GE(Fetch().PercentWith("call_kernel;syscall;entry_SYSCALL_64*;do_syscall_64"), 90)
      << Fetch();
}

TEST_F(WholeStacksTest, KernelFramesCanBeLeftOut) {
  REQUIRE_ROOT();
  RunAttached("stacks", {"call_kernel"}, {"--no-kernel-frames"});
  EXPECT_GE(Fetch().EndingIn("call_kernel;syscall").total(), 0.9 * Fetch().total()) << Fetch();
}

}  // namespace
}  // namespace profd::testing
