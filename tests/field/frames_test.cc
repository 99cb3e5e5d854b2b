// However a stack was built, it is right or marked as truncated.

#include <absl/strings/str_cat.h>

#include "tests/field/field_test.h"

namespace profd::testing {
namespace {

using FramesTest = FieldTest;
WITH_BOTH_EVENTS(FramesTest);

using FramesPerCpuTest = FramesTest;
WITH_EVENTS(FramesPerCpuTest, "PerCpu");

TEST_P(FramesPerCpuTest, TheseAreWhole) {
  const std::string program = Program("frames");
  for (const auto& [scene, above] : std::vector<std::pair<std::string, std::string>>{
           {"nested_signals", "raise;*;*;outer_handler;raise;*;*;handler;leaf"},
           {"fault_at_entry", "faults_at_once;*;last_words;leaf"},
           {"variable_frames", "grow;grow;grow;leaf"},
           {"ends_in_a_call", "never_returns;leaf"},
           {"tail_call", "leaf"},
           {"exit_handler", "exit;*;at_exit;leaf"},
           {"assembly", "bare;leaf"}}) {
    SCOPED_TRACE(scene);
    ExpectWhole(ProfileToEnd({program, scene}), absl::StrCat(kToMain, ";", scene, ";", above));
  }
}

TEST_P(FramesTest, AStackOfTheProgramsOwnStartsAtItsFirstFrame) {
  const std::string program = Program("frames");
  ExpectWhole(ProfileToEnd({program, "bare_clone"}), "clone;cloned;leaf");
  ExpectWhole(ProfileToEnd({program, "thread_with_own_stack"}), "start_thread;on_own_stack;leaf");
}

// The kernel copies only the stack that the handler runs on.
TEST_P(FramesTest, AHandlerWithoutAWayBackIsTruncated) {
  const std::string program = Program("frames");
  for (const auto& [scene, handler] :
       std::vector<std::pair<std::string, std::string>>{{"signal_stack_elsewhere", "handler"},
                                                        {"signal_stack_in_a_frame", "handler"},
                                                        {"call_through_null", "last_words"}}) {
    SCOPED_TRACE(scene);
    const Folded in_leaf = ProfileToEnd({program, scene}).With("leaf");
    EXPECT_GE(in_leaf.total(), kEnough);
    EXPECT_EQ(in_leaf.PercentWith(handler + ";leaf"), 100) << in_leaf;
    EXPECT_EQ(in_leaf.Complete().Without(absl::StrCat(kToMain, ";", scene)).total(), 0) << in_leaf;
  }
}

void ExpectNoFalseCaller(const Folded& profile, const std::string& caller,
                         const std::string& callee) {
  const Folded called = profile.With(callee).Without("[Truncated];" + callee);
  EXPECT_GT(called.total(), 0) << callee << profile;
  const Folded by_others = called.Without(caller + ";" + callee);
  EXPECT_EQ(by_others.total(), 0) << by_others;
}

TEST_P(FramesTest, LongJumpsHaveNoFalseCaller) {
  const Folded profile = ProfileToEnd({Program("frames"), "long_jumps"});
  EXPECT_GE(profile.PercentWith(kToMain + ";long_jumps"), 85) << profile;
  ExpectNoFalseCaller(profile, "long_jumps", "jump_once");
  ExpectNoFalseCaller(profile, "jump_once", "jump_back");
}

TEST_P(FramesTest, ExceptionsHaveNoFalseCaller) {
  const Folded profile = ProfileToEnd({Program("throws")});
  EXPECT_GE(profile.PercentWith(kToMain + ";catcher"), 90) << profile;
  // In their last steps, these two have put the handler in place of their own return address.
  ExpectNoFalseCaller(profile, "__cxa_throw", "_Unwind_RaiseException");
  ExpectNoFalseCaller(profile, "pass_on", "_Unwind_Resume");
  ExpectNoFalseCaller(profile, "main", "catcher");
  ExpectNoFalseCaller(profile, "catcher", "pass_on");
  ExpectNoFalseCaller(profile, "pass_on", "thrower");
}

TEST_P(FramesTest, TheDynamicLinkerLeadsToTheCaller) {
  const Folded profile = ProfileToEnd({"env", "LD_BIND_NOT=1", Program("frames"), "lazy_binding"});
  ExpectWhole(profile.With("lazy_binding"), kToMain + ";lazy_binding;_dl_runtime_resolve*");
  EXPECT_GE(profile.PercentWith(kToMain + ";lazy_binding"), 95) << profile;
}

TEST_P(FramesTest, ContextsThatSwitchAreNotMixedUp) {
  const Folded profile = ProfileToEnd({Program("frames"), "switch_contexts"});
  EXPECT_GT(profile.Complete().With("fiber;swapcontext").total(), 0) << profile;
  EXPECT_GT(profile.With(kToMain + ";switch_contexts;swapcontext").total(), 0) << profile;
  EXPECT_EQ(profile.With("fiber").With("main").total(), 0) << profile;
  const Folded switching = profile.Complete().With("swapcontext");
  EXPECT_EQ(switching.Without("fiber;swapcontext").Without("switch_contexts;swapcontext").total(),
            0)
      << switching;
}

}  // namespace
}  // namespace profd::testing
