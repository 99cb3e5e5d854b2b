#include "arch/frame_scan.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

namespace profd {
namespace {

// Machine code at address 0, from hexadecimal with a space between instructions.
class Code final : public MemoryReader {
 public:
  explicit Code(const std::string& hex)
      : bytes_(absl::HexStringToBytes(absl::StrReplaceAll(hex, {{" ", ""}}))) {}

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override {
    if (address >= bytes_.size()) return 0;
    return bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), address);
  }

 private:
  std::string bytes_;
};

// Where the rule finds the return address and the frame pointer. "?" marks a guess.
std::string Describe(const Rule& rule) {
  if (rule.kind == Rule::Kind::kNone) return "none";
  if (rule.kind == Rule::Kind::kInRegister) return absl::StrCat("register ", rule.base);
  if (rule.kind == Rule::Kind::kFramePointer) return "framed";
  std::string text = absl::StrCat("ra ", rule.offset - 8);
  if (const int slot = rule.saved[kSavedFramePointer]) {
    absl::StrAppend(&text, " fp ", rule.offset + 8 * slot);
  }
  return rule.kind == Rule::Kind::kScanned ? text : text + "?";
}

std::string Scan(const std::string& hex, FrameSite site = FrameSite::kInterrupted,
                 uint64_t pc = 0) {
  return Describe(ScanForRule(Code(hex), pc, site));
}

TEST(Scan, AHookTakesTheRuleOfTheFunctionThatItJumpsInto) {
  // What the function has after push rbx; push rbp; sub rsp, 8.
  Rule there{.kind = Rule::Kind::kOffset, .offset = 32};
  there.saved[kSavedFramePointer] = -3;
  const auto scan = [&](const std::string& hex) {
    return Describe(ScanHookForRule(Code(hex + " e900100000"), 0, [&](uint64_t) { return there; }));
  };
  EXPECT_EQ(scan("53 55 4883ec08"), "ra 0");
  EXPECT_EQ(scan("55 4883ec08"), "ra 8");
  EXPECT_EQ(scan("4883ec08"), "ra 16 fp 0");
  EXPECT_EQ(scan(""), "ra 24 fp 8");
  there = {.kind = Rule::Kind::kOffset, .base = kFramePointer, .offset = 16};
  EXPECT_EQ(scan("55 4889e5 53"), "ra 0");
  EXPECT_EQ(scan("53"), "framed");
  there = {};
  EXPECT_EQ(scan("53"), "none");
}

TEST(Scan, EachInstructionOfASmallFunction) {
  EXPECT_EQ(Scan("55 4889e5 5d c3"), "ra 0");    // push rbp
  EXPECT_EQ(Scan("4889e5 5d c3"), "ra 8 fp 0");  // mov rbp, rsp
  EXPECT_EQ(Scan("5d c3"), "ra 8 fp 0");         // pop rbp
  EXPECT_EQ(Scan("c3"), "ra 0");                 // ret
}

TEST(Scan, AFrameThatACalleeBuildsIsNotThereBeforeTheCall) {
  // mov ebx, 8; call the prologue; leave; ret
  const std::string function = "bb08000000 e802000000 c9 c3 ";
  // pop r15; push rbp; mov rbp, rsp; push r15; ret
  const std::string prologue = "415f 55 4889e5 4157 c3";
  EXPECT_EQ(Scan(function + prologue), "ra 0");
  EXPECT_EQ(Scan(function + prologue, FrameSite::kInterrupted, 5), "ra 0");
  EXPECT_EQ(Scan(function + prologue, FrameSite::kInterrupted, 10), "framed");
  EXPECT_EQ(Scan(function + "55 4889e5 5d c3"), "framed");
  EXPECT_EQ(Scan(function + "e8fbffffff"), "framed");  // a callee that calls itself
}

TEST(Scan, CodeThatChangesInPlaceIsDecodedAgain) {
  EXPECT_EQ(Scan("4883c410 c3"), "ra 16");  // add rsp, 16
  EXPECT_EQ(Scan("4883c420 c3"), "ra 32");  // add rsp, 32
}

TEST(Scan, AJumpThatWrapsAroundTheAddressSpaceReadsNothing) {
  // The padding fills the decoder's window, before which a jump to -9 must not look.
  const std::string padding(64, '9');
  EXPECT_EQ(ScanForRule(Code("ebf5" + padding), 0, FrameSite::kInterrupted, Rule{}), Rule{});
  EXPECT_EQ(ScanForRule(Code(padding), -uint64_t{9}, FrameSite::kInterrupted, Rule{}), Rule{});
}

TEST(Scan, ABodyThatRestoresTheStackFromTheFramePointerIsFramed) {
  EXPECT_EQ(Scan("50 c9 c3"), "framed");           // push rax; leave
  EXPECT_EQ(Scan("488be5 5d c21000"), "framed");   // mov rsp, rbp
  EXPECT_EQ(Scan("488d65f0 5b 5d c3"), "framed");  // lea rsp, [rbp-16]
}

TEST(Scan, APrologueNeedNotComeFirst) {
  // test; jne far away; push rbp; mov rbp, rsp
  EXPECT_EQ(Scan("f6431601 0f8500100000 55 4889e5"), "ra 0");
}

TEST(Scan, AFramelessFunctionsOwnPushesAreCounted) {
  EXPECT_EQ(Scan("4883c418 5b c3"), "ra 32");  // add rsp, 24; pop rbx
  EXPECT_EQ(Scan("55 31ed 5d c3"), "ra 0");    // rbp as a scratch register
}

TEST(Scan, LeavesALoopByItsTakenBranch) {
  EXPECT_EQ(Scan("7402 ebfc 58 c3"), "ra 8");  // je out; jmp top; out: pop rax
  EXPECT_EQ(Scan("ebfe"), "framed");           // no way out
}

TEST(Scan, AnIndirectJumpIsOnlyAGuessAtATailCall) {
  EXPECT_EQ(Scan("ff2500100000"), "ra 0?");
  EXPECT_EQ(Scan("7702 ffe0 c9 c3"), "framed") << "a jump table, whose default case tells";
}

TEST(Scan, AnEpilogueThatDropsItsArguments) {
  EXPECT_EQ(Scan("5d 59 488d24c4 51 c3"), "ra 8 fp 0");  // pop rcx; lea rsp, [rsp+8*rax]
  EXPECT_EQ(Scan("59 488d24c4 51 c3"), "ra 0");
  EXPECT_EQ(Scan("488d24c4 51 c3"), "register 2");
  EXPECT_EQ(Scan("51 c3"), "register 2");
  EXPECT_EQ(Scan("31c9 51 c3"), "framed") << "xor ecx, ecx";
}

TEST(Scan, AStubThatPushesArgumentsBelowItsReturnAddress) {
  EXPECT_EQ(Scan("ff33 4152 ffe1"), "register 10");  // push [rbx]; push r10; jmp rcx
}

TEST(Scan, AFramePointerThatIsSetInTwoSteps) {
  // sub rsp, 24; mov [rsp+16], rbp; mov rbp, rsp; add rbp, 16
  const std::string prologue = "4881ec18000000 48896c2410 488bec 4883c510";
  EXPECT_EQ(Scan(prologue), "ra 0");
  EXPECT_EQ(Scan(prologue, FrameSite::kInterrupted, 7), "ra 24");
  EXPECT_EQ(Scan(prologue, FrameSite::kInterrupted, 12), "ra 24 fp 16");
  EXPECT_EQ(Scan(prologue, FrameSite::kInterrupted, 15), "ra 24 fp 16");
}

TEST(Scan, TheNextFunctionIsNotTakenForTheRestOfOneThatNeverReturns) {
  EXPECT_EQ(Scan("e800100000 55 4889e5"), "framed");
  EXPECT_EQ(Scan("31c0 c3", FrameSite::kAfterCall), "framed");
}

TEST(Scan, UnreadableOrInvalidCodeIsTakenAsFramed) {
  EXPECT_EQ(Scan(""), "framed");
  EXPECT_EQ(Scan("06"), "framed");
}

TEST(FollowsCall, KnowsDirectAndIndirectCalls) {
  EXPECT_TRUE(FollowsCall(Code("9090 e800100000"), 7));
  EXPECT_TRUE(FollowsCall(Code("9090909090 ffd1"), 7));
  EXPECT_TRUE(FollowsCall(Code("90 ff9500100000"), 7));
  EXPECT_FALSE(FollowsCall(Code("9090 e900100000"), 7));
}

}  // namespace
}  // namespace profd
