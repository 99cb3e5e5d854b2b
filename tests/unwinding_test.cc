// Stacks are right, or marked as truncated.

#include <gmock/gmock.h>

#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using UnwindingTest = BothEventsTest;
WITH_BOTH_EVENTS(UnwindingTest);

using UnwindingPerThreadTest = UnwindingTest;
WITH_EVENTS(UnwindingPerThreadTest, "PerThread");

uint64_t WalksEndedBy(const v1::Profile& profile, v1::WalkEnd reason) {
  return std::ranges::count(profile.samples().walk_end(), reason);
}

TEST_P(UnwindingTest, AStackWithinTheCopyIsWhole) {
  RunAttached("stacks", {"shallow"});
  const Folded profile = Fetch();
  EXPECT_GE(profile.Complete().With("main;shallow;" + Repeated("recurse", 20) + "leaf").total(),
            0.95 * profile.total())
      << profile;
}

TEST_P(UnwindingTest, UnlessContinuedAStackBeyondTheCopyIsTruncated) {
  RunAttached("stacks", {"deep"}, {"--no-continue-stacks"});
  const Folded deep = Fetch({"--tags=none"}).With("leaf");
  EXPECT_GE(deep.total(), 100);
  EXPECT_EQ(deep.PercentWith("[Truncated];recurse"), 100) << deep;
  EXPECT_EQ(deep.PercentWith(Repeated("recurse", 28) + "leaf"), 100) << deep;
  EXPECT_GE(WalksEndedBy(FetchMessage(), v1::WALK_END_COPY_LIMIT), deep.total());
}

TEST_P(UnwindingTest, UnlessContinuedOneFrameBeyondTheCopyIsTruncated) {
  RunAttached("stacks", {"huge"}, {"--no-continue-stacks"});
  const Folded huge = Fetch({"--tags=none"}).With("leaf");
  EXPECT_EQ(huge.PercentWith("[Truncated];huge;leaf"), 100) << huge;
}

TEST_P(UnwindingTest, TheLargestCopyReachesFurther) {
  RunAttached("stacks", {"deep"}, {"--stack-copy=64K", "--period=4ms"});
  EXPECT_EQ(Fetch().With("leaf").PercentWith(Repeated("recurse", 58) + "leaf"), 100) << Fetch();
}

class HeapHookTest : public BothEventsTest {
 protected:
  // Checks the parent's and the child's samples in the hook. Returns those of both.
  Folded RunHooked(const Argv& arguments, const Argv& daemon_arguments) {
    Subprocess& program = StartProgram("hooked", arguments);
    AttachTo(program, daemon_arguments);
    program.Tell();
    child_ = std::to_string(std::stoi(program.Await("child ")));
    const Folded profile = Fetch();
    EXPECT_EQ(profile.With("[Collected]*").total(), 0) << profile;
    EXPECT_EQ(profile.With("outer;[libc.so.6]").total(), 0) << profile;
    EXPECT_THAT(Ctl({"fetch"}), ::testing::Not(::testing::HasSubstr("perf map")));
    const Folded hooked = profile.With(kHook);
    EXPECT_EQ(hooked.PercentWith("Native") + hooked.PercentWith("Kernel"), 100) << hooked;
    EXPECT_EQ(hooked.Complete().PercentWith("main;outer;caller"), 100) << hooked;
    EXPECT_GE(hooked.Complete().total(), 0.99 * hooked.total()) << hooked;
    return hooked;
  }

  const std::string kHook = "[profd heap hook]";
  std::string child_;
};
WITH_BOTH_EVENTS(HeapHookTest);

TEST_P(HeapHookTest, EachShapeOfFrameLeadsToTheCaller) {
  const Folded hooked = RunHooked({}, {});
  EXPECT_GE(hooked.With("caller;" + kHook + ";callee").total(), 10) << hooked;
  EXPECT_GE(hooked.EndingIn("caller;" + kHook).total(), 100) << hooked;
  EXPECT_GE(Fetch({"--pid", child_}).With("caller;" + kHook).total(), 50) << hooked;
}

TEST_P(HeapHookTest, TheRealHookIsNamedAndLeadsToTheCaller) {
  EXPECT_GT(RunHooked({"malloc"}, {"--native-alloc"}).total(), 0);
}

TEST_P(UnwindingTest, TheVdsoLeadsToItsCaller) {
  RunAttached("stacks", {"read_clock"});
  const Folded profile = Fetch({"--by=code"});
  EXPECT_GE(profile.Complete().With("main;read_clock").total(), 0.98 * profile.total()) << profile;
  EXPECT_GE(profile.PercentWith("main;read_clock;clock_gettime;*"), 30) << profile;
  const v1::Profile message = FetchMessage();
  uint64_t in_vdso = 0;
  for (const v1::Code& code : message.codes()) {
    if (code.has_mapping() && message.mappings(code.mapping()).path() == "[vdso]") {
      EXPECT_EQ(code.kind(), v1::Code::NATIVE) << code.name();
      in_vdso += code.ticks().exclusive();
    }
  }
  EXPECT_GE(in_vdso, 0.3 * profile.total());
}

TEST_P(UnwindingPerThreadTest, ALinkageStubLeadsToItsCaller) {
  Install("tests/programs/liba.so");
  StartDaemon({"--period=250us", "--stack-copy=4K"});
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    Subprocess& program = StartProgram("calls_" + linker);
    const std::string pid = PidOf(program);
    Ctl({"attach", pid});
    program.Tell();
    program.Wait();
    const Folded in_stub = Fetch({"--pid", pid}).EndingIn("empty@plt");
    EXPECT_GT(in_stub.total(), 0) << linker;
    EXPECT_EQ(in_stub.Complete().With("main;call_often;empty@plt").total(), in_stub.total())
        << linker << in_stub;
  }
}

// libc's vfork keeps its return address in a register. Nearly all its time is the kernel's, so
// without privilege the samples in it are few.
TEST_P(UnwindingTest, VforkReachesMain) {
  Subprocess& program = StartProgram("stacks", {"vfork_often"});
  AttachTo(program, {"--period=50us", "--stack-copy=2K"});
  program.Tell();
  program.Wait();
  const Folded in_vfork = Fetch({"--pid", PidOf(program)}).With("vfork");
  EXPECT_GT(in_vfork.total(), 0);
  EXPECT_EQ(in_vfork.Complete().With("main;vfork_often;vfork").total(), in_vfork.total())
      << in_vfork;
}

TEST_P(UnwindingTest, ASignalHandlerLeadsToTheInterruptedCode) {
  RunAttached("stacks", {"handle_signal"});
  const Folded in_handler = Fetch().With("leaf");
  EXPECT_EQ(in_handler.Complete().With("main;handle_signal;interrupted;*;handler;leaf").total(),
            in_handler.total())
      << in_handler;
  EXPECT_GE(in_handler.total(), 100);
}

TEST_P(UnwindingPerThreadTest, ARealignedFrameLeadsToItsCaller) {
  RunAttached("stacks", {"realigned"});
  EXPECT_GE(Fetch().PercentWith("_start;*;*;main;realigned;leaf"), 95) << Fetch();
}

TEST_P(UnwindingTest, AFrameIsFoundThroughARegisterThatItsCalleeSaved) {
  RunAttached("stacks", {"based_on_rbx"});
  EXPECT_GE(Fetch().PercentWith("_start;*;*;main;based_on_rbx;overwrite_rbx;leaf"), 95) << Fetch();
}

TEST_P(UnwindingPerThreadTest, DebugFrameServesWhereThereIsNoEhFrame) {
  RunAttached("stacks_debug_frame", {"shallow"});
  const Folded profile = Fetch({"--by=code"});
  EXPECT_GE(profile.PercentWith("_start;*;*;main;shallow;" + Repeated("recurse", 20) + "leaf"), 95)
      << profile;
}

}  // namespace
}  // namespace profd::testing
