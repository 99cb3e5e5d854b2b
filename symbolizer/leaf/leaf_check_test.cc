#include "symbolizer/leaf/leaf_check.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

namespace profd {
namespace {

constexpr AddressRange kMemory = {0x1000, 0x2000};
constexpr VirtualAddress kLeaf = 0x1800;
// Each follows a call.
constexpr VirtualAddress kInCaller = 0x1105;
constexpr VirtualAddress kInOuter = 0x1205;
constexpr VirtualAddress kStack = 0x8000;
constexpr VirtualAddress kFrame = kStack + 16;

// A process with only generated code. Its frame pointer leads to kInOuter.
class LeafCheckTest : public ::testing::Test, public MemoryReader, public CodeLayout {
 protected:
  LeafCheckTest() {
    Write(kInCaller - 5, "e800000000");
    Write(kInOuter - 5, "e8fbfeffff");  // To the start of the caller.
    state_.registers[kProgramCounter] = kLeaf;
    state_.registers[kStackPointer] = kStack;
    state_.registers[kFramePointer] = kFrame;
    state_.stack = {reinterpret_cast<const uint8_t*>(stack_.data()), sizeof(stack_)};
    published_.Load({{kLeaf, kLeaf + 0x100}, "leaf"}, {});
  }

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override {
    if (address - kMemory.start >= bytes_.size()) return 0;
    return bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), address - kMemory.start);
  }

  std::optional<CodeSpan> SpanAt(VirtualAddress address) override {
    return kMemory.Contains(address) ? std::optional(CodeSpan{kMemory}) : std::nullopt;
  }

  void Write(VirtualAddress address, const std::string& hex) {
    const std::string code = absl::HexStringToBytes(absl::StrReplaceAll(hex, {{" ", ""}}));
    bytes_.replace(address - kMemory.start, code.size(), code);
  }

  void PublishReplacement() {
    published_.Load({{kLeaf, kLeaf + 0x100}, "next"}, Moment::Exactly(FromNanos(20)));
  }

  // Each is a batch of its own.
  bool IsSound(VirtualAddress return_address) {
    check_.FinishBatch();
    return check_.IsCallerSound({state_, *this, code_, return_address});
  }

  std::optional<VirtualAddress> SkippedAt(uint64_t offset, VirtualAddress return_address) {
    state_.registers[kProgramCounter] = kLeaf + offset;
    return check_.SkippedReturnAddress({state_, *this, code_, return_address});
  }

  std::string bytes_ = std::string(kMemory.size(), '\x90');
  std::array<uint64_t, 4> stack_ = {0, 0, 0, kInOuter};
  ThreadState state_;
  CodeTimeline published_;
  const GeneratedCode code_{.memory = *this, .time = FromNanos(10), .published = &published_};
  LeafCheck check_;
};

TEST_F(LeafCheckTest, AStepThatTheStackBearsOutNeedsNoInstructions) {
  PublishReplacement();
  EXPECT_TRUE(IsSound(kInOuter));
  stack_[0] = kInCaller;
  EXPECT_TRUE(IsSound(kInCaller));
  stack_ = {kFrame, kInCaller, 0, kInOuter};
  EXPECT_TRUE(IsSound(kInCaller));
}

TEST_F(LeafCheckTest, OnlyCodeThatWasSeenBeforeMayPassOverAReturnAddress) {
  stack_[0] = kInCaller;
  EXPECT_FALSE(IsSound(kInOuter));
  EXPECT_TRUE(IsSound(kInOuter));
  Write(kLeaf, "c9 c3");
  EXPECT_FALSE(IsSound(kInOuter));
  EXPECT_TRUE(IsSound(kInOuter));
  PublishReplacement();
  EXPECT_FALSE(IsSound(kInOuter));
}

TEST_F(LeafCheckTest, AReturnAddressIsLeftOverIfTheFrameIsTheLeafsOwn) {
  stack_[0] = kInCaller;
  Write(kInOuter - 5, "e8fb050000");  // To the leaf.
  EXPECT_TRUE(IsSound(kInOuter));
}

TEST_F(LeafCheckTest, APointerToAFunctionIsNoReturnAddress) {
  stack_[0] = kLeaf + 0x20;
  EXPECT_TRUE(IsSound(kInOuter));
}

TEST_F(LeafCheckTest, TheCodeOfAProcessThatHasGoneConfirmsNothing) {
  bytes_.clear();
  stack_[0] = kInCaller;
  EXPECT_FALSE(IsSound(kInOuter));
  EXPECT_FALSE(IsSound(kInOuter));
}

TEST_F(LeafCheckTest, AFramesSizeIsNotTakenFromTheCodeThatReplacedIt) {
  stack_[1] = kInCaller;
  EXPECT_TRUE(IsSound(kInCaller));
  PublishReplacement();
  EXPECT_FALSE(IsSound(kInCaller));
}

TEST_F(LeafCheckTest, AJumpIsATailCallOnlyOnceTheFrameIsGone) {
  stack_[0] = kInCaller;
  state_.registers[kProgramCounter] = kLeaf + 5;
  Write(kLeaf, "55 4889e5 90 ffe0");  // push rbp; mov rbp, rsp; nop; jmp rax
  EXPECT_FALSE(IsSound(kInCaller));
  Write(kLeaf, "55 4889e5 c9 ffe1");  // leave, in place of the nop
  EXPECT_TRUE(IsSound(kInCaller));
}

TEST_F(LeafCheckTest, AStubThatBuildsItsCallersFrameHasThatCallerThroughout) {
  Write(kLeaf, "90 415b 55 4889e5 4153 c3");  // pop r11; push rbp; mov rbp, rsp; push r11; ret
  stack_ = {kInCaller, kInOuter};
  EXPECT_EQ(SkippedAt(0, kInOuter), kInCaller);
  EXPECT_EQ(SkippedAt(1, kInOuter), kInCaller);
  state_.registers[kR11] = kInCaller;
  stack_ = {kInOuter};
  EXPECT_EQ(SkippedAt(3, kInOuter), kInCaller);
  stack_ = {kFrame, kInOuter};
  EXPECT_EQ(SkippedAt(4, kInOuter), kInCaller);
  EXPECT_EQ(SkippedAt(7, kInCaller), std::nullopt);
  stack_ = {kInCaller};
  EXPECT_EQ(SkippedAt(9, kInCaller), std::nullopt);
}

}  // namespace
}  // namespace profd
