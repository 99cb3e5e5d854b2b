#include "runtimes/jvm/hotspot.h"

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "runtimes/jvm/testing/scripted_vm.h"

namespace profd::jvm {
namespace {

using Vm = profd::testing::ScriptedVm;
using Words = std::vector<uint64_t>;
using std::chrono::milliseconds;

constexpr VirtualAddress kStack = 0x7000;
// From the bottom of an interpreted frame to its frame pointer, and to its end.
constexpr uint64_t kToFramePointer = 72, kInterpretedBytes = 88;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class HotSpotTest : public ::testing::TestWithParam<int> {
 protected:
  // Each frame as "NAME:LINE ", leaf first, and then how the walk ended.
  std::string Walk(VirtualAddress pc, const Words& stack, std::optional<VirtualAddress> fp = 0,
                   FrameSite site = FrameSite::kInterrupted) {
    ThreadState state{.stack = {reinterpret_cast<const uint8_t*>(stack.data()), 8 * stack.size()}};
    state.registers[kProgramCounter] = pc;
    state.registers[kStackPointer] = kStack;
    state.registers[kFramePointer] = fp.value_or(0);
    Frame frame(state, Frame::kAllRegisters & ~(fp ? 0 : Frame::Bit(kFramePointer)));
    std::string text;
    for (; frame.pc() != vm_.call_stub_return(); site = FrameSite::kAfterCall) {
      const auto step = reader_->Step({vm_, now_, now_ + milliseconds(1)}, site, frame);
      if (!step) return text + "not Java";
      if (step->stand_in != 0) {
        last_ = reader_->table()->Describe(step->stand_in);
        for (const SourceFrame& it : last_.frames) {
          absl::StrAppend(&text, it.function, ":", it.line, " ");
        }
      }
      if (step->end) return text + (step->end == WalkEnd::kCopyLimit ? "cut" : "truncated");
    }
    return text + "whole";
  }

  std::string WalkInterpreted(VirtualAddress method) {
    return Walk(
        vm_.interpreter(),
        vm_.InterpretedFrame({method}, kStack + kInterpretedBytes, 0, vm_.call_stub_return()),
        kStack + kToFramePointer);
  }

  Words Outermost() const { return {0, 0, 0, vm_.call_stub_return()}; }

  Vm vm_{GetParam()};
  std::optional<HotSpot> reader_{std::in_place, vm_.exports(), vm_};
  // Ahead of the real clock, which then plays no part.
  MonoTime now_ = Now() + std::chrono::hours(24);
  ManagedCode last_;
  const VirtualAddress outer_ = vm_.AddMethod("outer", 10);
  const VirtualAddress inlined_ = vm_.AddMethod("inlined", 20);
  const VirtualAddress leaf_ = vm_.AddMethod("leaf", 30);
  const VirtualAddress caller_code_ = vm_.Compile({{outer_, 5}, {inlined_, 1}}, /*level=*/3);
  const VirtualAddress call_ = caller_code_ + Vm::kAfterCallOffset;
  const VirtualAddress leaf_code_ = vm_.Compile({{leaf_, 0}, {inlined_, 0}});
  const VirtualAddress body_ = leaf_code_ + Vm::kBodyOffset;
  const Words from_body_ = Words{0, 0, 0, call_} + Outermost();
  const std::string callers_ = "p.A.inlined(int):20 p.A.outer(int):11 whole";
};
// On each side of the change in how integers are packed.
INSTANTIATE_TEST_SUITE_P(, HotSpotTest, ::testing::Values(17, 21));

TEST_P(HotSpotTest, CallersHaveTheirInlinedMethodsAndALeafHasOnlyItself) {
  EXPECT_EQ(Walk(body_, from_body_), "p.A.leaf(int):0 " + callers_);
  EXPECT_EQ(last_.tier, JitCode::Tier::kUnoptimized);
  EXPECT_EQ(last_.range.start, caller_code_);
  EXPECT_EQ(last_.frames[0].file, "p/A.java");
  Walk(body_, Outermost());
  EXPECT_EQ(last_.tier, JitCode::Tier::kOptimized);
}

TEST_P(HotSpotTest, ALeafKeepsItsCallerWhileItBuildsAndRemovesItsFrame) {
  for (const uint64_t offset : {uint64_t{0}, Vm::kPushOffset, Vm::kReturnOffset}) {
    EXPECT_EQ(Walk(leaf_code_ + offset, Words{call_} + Outermost()), "p.A.leaf(int):0 " + callers_);
  }
  for (const uint64_t offset : {Vm::kPushOffset + 1, Vm::kReturnOffset - 1}) {
    EXPECT_EQ(Walk(leaf_code_ + offset, Words{0, call_} + Outermost()),
              "p.A.leaf(int):0 " + callers_);
  }
}

TEST_P(HotSpotTest, ALeafMayHavePushedOneMoreWord) {
  EXPECT_EQ(Walk(body_, Words{7} + from_body_), "p.A.leaf(int):0 " + callers_);
  EXPECT_EQ(Walk(body_, Words{7, 7} + from_body_), "p.A.leaf(int):0 truncated");
}

TEST_P(HotSpotTest, AnAddressThatNoCallReturnsToIsNotShown) {
  EXPECT_EQ(Walk(body_, Words{0, 0, 0, call_ + 4} + Outermost()), "p.A.leaf(int):0 truncated");
  EXPECT_EQ(Walk(body_, {0, 0, 0, 0x5000, 0}), "p.A.leaf(int):0 truncated");
  EXPECT_EQ(Walk(body_, {0, 0}), "p.A.leaf(int):0 cut");
}

TEST_P(HotSpotTest, ADeoptimizedFrameIsNamedByTheAddressThatItKeeps) {
  const Words leaf = {0, 0, 0, caller_code_ + Vm::kDeoptOffset};
  EXPECT_EQ(Walk(body_, leaf + Words{0, call_, 0, vm_.call_stub_return()}),
            "p.A.leaf(int):0 " + callers_);
  EXPECT_EQ(Walk(body_, leaf + Words{0, leaf_code_ + Vm::kAfterCallOffset, 0, 0}),
            "p.A.leaf(int):0 p.A.outer(int):0 truncated");
}

TEST_P(HotSpotTest, AnInterpretedFrameGivesItsCallerItsStackPointerBack) {
  // Two words of arguments lie between the frames.
  Words stack = vm_.InterpretedFrame({leaf_, 6}, kStack + kInterpretedBytes + 16, 0, call_) +
                Words{1, 2} + Outermost();
  EXPECT_EQ(Walk(vm_.interpreter(), stack, kStack + kToFramePointer),
            "p.A.leaf(int):31 " + callers_);
  std::ranges::replace(stack, leaf_, outer_);
  EXPECT_EQ(Walk(vm_.interpreter(), stack, kStack + kToFramePointer), "Interpreter:0 truncated");
}

TEST_P(HotSpotTest, WithoutAFramePointerOnlyANativeMethodsFrameIsLookedFor) {
  const auto walk = [&](VirtualAddress method) {
    const Words frame = vm_.InterpretedFrame({method}, kStack + 24 + kInterpretedBytes, 0, call_);
    return Walk(vm_.interpreter(), Words{1, 2, 3} + frame + Outermost(), std::nullopt,
                FrameSite::kAfterCall);
  };
  EXPECT_EQ(walk(vm_.AddMethod("read", 0, /*is_native=*/true)), "p.A.read(int):0 " + callers_);
  EXPECT_EQ(walk(leaf_), "Interpreter:0 truncated");
}

TEST_P(HotSpotTest, SamplesAroundAReuseOfCodeAreMarked) {
  Walk(body_, from_body_);
  vm_.FreeCompiled();
  ASSERT_EQ(vm_.Compile({{vm_.AddMethod("next", 40), 0}}), leaf_code_);
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(body_, from_body_), "[Reused]:0 truncated");
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(body_, from_body_), "p.A.next(int):0 " + callers_);
  vm_.FreeCompiled();
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(body_, from_body_), "truncated");
}

TEST_P(HotSpotTest, NewCodeIsInDoubtWhenOtherCodeHasJustGone) {
  Walk(body_, Outermost());
  vm_.FreeCompiled();
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(caller_code_ + Vm::kBodyOffset, Outermost()), "[Reused]:0 truncated");
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(caller_code_ + Vm::kBodyOffset, Outermost()), "p.A.outer(int):0 whole");
}

TEST_P(HotSpotTest, WithoutCountersANewMethodIsInDoubtWhenAnotherHasJustGone) {
  vm_.HideCounters();
  reader_.emplace(vm_.exports(), vm_);
  EXPECT_EQ(WalkInterpreted(leaf_), "p.A.leaf(int):30 whole");
  vm_.Rename(leaf_, "p/B");
  now_ += milliseconds(100);
  EXPECT_EQ(WalkInterpreted(outer_), "[Reused]:0 whole");
  now_ += milliseconds(100);
  EXPECT_EQ(WalkInterpreted(outer_), "p.A.outer(int):10 whole");
}

TEST_P(HotSpotTest, TheFirstSamplesAreMarkedIfAClassWasUnloadedSinceTheAttach) {
  vm_.UnloadClass();
  EXPECT_EQ(WalkInterpreted(outer_), "[Reused]:0 whole");
  EXPECT_EQ(Walk(body_, from_body_), "[Reused]:0 truncated");
  EXPECT_EQ(Walk(caller_code_ + Vm::kDeoptOffset, {0, 0}, 0, FrameSite::kAfterCall),
            "[Reused]:0 truncated");
  now_ += milliseconds(100);
  EXPECT_EQ(WalkInterpreted(outer_), "p.A.outer(int):10 whole");
  EXPECT_EQ(Walk(body_, from_body_), "p.A.leaf(int):0 " + callers_);
}

TEST_P(HotSpotTest, AnUnloadingBeforeTheAttachOrAnEarlierBatchMarksNothing) {
  vm_.UnloadClass();
  reader_.emplace(vm_.exports(), vm_);
  // Were the first count taken at this sample, it would be later than the sample.
  now_ = Now() + std::chrono::nanoseconds(1);
  EXPECT_EQ(WalkInterpreted(outer_), "p.A.outer(int):10 whole");
  vm_.UnloadClass();
  now_ += std::chrono::hours(1);
  EXPECT_EQ(WalkInterpreted(outer_), "p.A.outer(int):10 whole");
  now_ += std::chrono::hours(1);
  EXPECT_EQ(Walk(body_, from_body_), "p.A.leaf(int):0 " + callers_);
}

TEST_P(HotSpotTest, AnUnloadingWhileABatchIsReadIsNoticed) {
  EXPECT_EQ(WalkInterpreted(outer_), "p.A.outer(int):10 whole");
  vm_.UnloadClass();
  EXPECT_EQ(WalkInterpreted(leaf_), "[Reused]:0 whole");
}

TEST_P(HotSpotTest, KnownCodeDoesNotVouchForAMethodThatIsMetAfterAnUnloading) {
  EXPECT_EQ(Walk(caller_code_ + Vm::kBodyOffset, Outermost()), "p.A.outer(int):0 whole");
  vm_.UnloadClass();
  vm_.Rename(inlined_, "p/B");
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(call_, Outermost(), 0, FrameSite::kAfterCall), "[Reused]:0 whole");
}

TEST_P(HotSpotTest, SamplesAroundAReuseOfAMethodAreMarked) {
  const Words stack =
      vm_.InterpretedFrame({leaf_}, kStack + kInterpretedBytes, 0, call_) + Outermost();
  const auto walk = [&] {
    now_ += milliseconds(100);
    return Walk(vm_.interpreter(), stack, kStack + kToFramePointer);
  };
  EXPECT_EQ(walk(), "p.A.leaf(int):30 " + callers_);
  vm_.Rename(leaf_, "p/B");
  EXPECT_EQ(walk(), "[Reused]:0 " + callers_);
  EXPECT_EQ(walk(), "p.B.leaf(int):30 " + callers_);
}

TEST_P(HotSpotTest, AKnownStackNeedsNoReadInTheSameBatchAndOutlastsTheProcess) {
  const std::string first = Walk(body_, from_body_);
  const size_t reads = vm_.reads();
  EXPECT_EQ(Walk(body_, from_body_), first);
  EXPECT_EQ(vm_.reads(), reads);
  vm_.bytes().clear();
  now_ += milliseconds(100);
  EXPECT_EQ(Walk(body_, from_body_), first);
}

TEST_P(HotSpotTest, OtherGeneratedCodeIsLeftToTheUnwinder) {
  EXPECT_EQ(Walk(0x900000, from_body_), "not Java");
  EXPECT_EQ(reader_->layout()->version, GetParam());
}

std::string RefusalOf(const Vm& vm) {
  HotSpot reader(vm.exports(), vm);
  ThreadState state;
  state.registers[kProgramCounter] = vm.interpreter();
  Frame frame(state);
  EXPECT_FALSE(reader.Step({vm, {}, {}}, FrameSite::kInterrupted, frame).has_value());
  return reader.refusal();
}

TEST(HotSpotRefusalTest, AnUnknownJvmTakesNoStepAndSaysWhy) {
  EXPECT_EQ(RefusalOf(Vm(26)), "it is not from JDK 8 to 25");
  EXPECT_EQ(RefusalOf(Vm(17, "PcDesc::_pc_offset")), "its tables lack PcDesc::_pc_offset");
  Vm unreadable;
  unreadable.bytes().clear();
  EXPECT_EQ(RefusalOf(unreadable), "its tables cannot be read");
}

TEST(FrameTableTest, WhenFullItKeepsWhatItHasAndMarksTheRest) {
  FrameTable table(1000);
  const StoredFrame first = table.AddStub("first");
  for (int i = 0; i < 100; ++i) table.AddStub(std::to_string(i));
  EXPECT_TRUE(table.is_full());
  EXPECT_EQ(table.AddStub("first"), first);
  EXPECT_EQ(table.Describe(first).frames.at(0).function, "first");
  EXPECT_EQ(table.Describe(table.AddStub("late")).frames.at(0).function, "[Unknown Method]");
}

TEST(MethodNameTest, IsSpeltAsInAPerfMap) {
  EXPECT_EQ(MethodName("a/B$C", "<init>", "([[JLa/D;Z)V"), "a.B$C.<init>(long[][], a.D, boolean)");
  EXPECT_EQ(MethodName("A$$Lambda+0x0123", "run", "()V"), "A$$Lambda/0x0123.run()");
  for (const char* malformed : {"", "I", "(", "([)V", "(La/D", "(Q)V"}) {
    EXPECT_EQ(MethodName("A", "f", malformed), "") << malformed;
  }
}

}  // namespace
}  // namespace profd::jvm
