#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>

#include "arch/frame_scan.h"

namespace profd {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

class CodeBytes final : public MemoryReader {
 public:
  explicit CodeBytes(std::string_view code) : code_(code) {}

  size_t Read(uint64_t address, std::span<uint8_t> out) const override {
    const std::string_view part = code_.substr(std::min(address, code_.size()), out.size());
    std::ranges::copy(part, out.begin());
    return part.size();
  }

 private:
  std::string_view code_;
};

std::optional<int32_t> DepthAtEndOf(std::string_view code) {
  return DepthBelowFramePointer(CodeBytes(code), 0, code.size());
}

TEST(FrameDepthTest, CountsSavedRegistersLocalsAndPushedArguments) {
  EXPECT_EQ(DepthAtEndOf("\x53"              // push rbx
                         "\x48\x83\xec\x18"  // sub rsp, 24
                         "\x6a\x01"          // push 1
                         "\xff\xd0"sv),      // call rax
            40);
}

TEST(FrameDepthTest, AnEarlyReturnLeavesTheDepthOfTheRest) {
  EXPECT_EQ(DepthAtEndOf("\x48\x83\xec\x20"  // sub rsp, 32
                         "\x74\x06"          // je past the return
                         "\x48\x83\xc4\x20"  // add rsp, 32
                         "\x5d\xc3"          // pop rbp; ret
                         "\xff\xd0"sv),      // call rax
            32);
}

TEST(FrameDepthTest, AFrameWhoseSizeShowsOnlyAtRunTimeHasNone) {
  EXPECT_EQ(DepthAtEndOf("\x48\x29\xc4"sv), std::nullopt);      // sub rsp, rax
  EXPECT_EQ(DepthAtEndOf("\x48\x83\xe4\xe0"sv), std::nullopt);  // and rsp, -32
  EXPECT_EQ(DepthAtEndOf("\x48\x83\xec\x40"                     // sub rsp, 64
                         "\x75\xfa"sv),                         // jne to the start
            std::nullopt);
}

std::optional<Rule> RuleAtEndOf(std::string_view code) {
  return RuleFromPrologue(CodeBytes(code), code.size());
}

TEST(PrologueTest, GivesTheFrameOfAFunctionThatNeverReturns) {
  Rule expected{.kind = Rule::Kind::kScannedIfPlausible, .offset = 32};
  expected.saved[kSavedFramePointer] = -3;
  EXPECT_EQ(RuleAtEndOf("\xc3\0\0\0"        // the function before, and filler
                        "\x53\x55"          // push rbx; push rbp
                        "\x48\x83\xec\x08"  // sub rsp, 8
                        "\xff\xd3"sv),      // call rbx
            expected);
}

TEST(PrologueTest, TakesNoFrameFromANeighbourOrFromAFunctionWithAFramePointer) {
  EXPECT_FALSE(
      RuleAtEndOf("\xc3\x53\x74\x00\x5b\xc3"  // ret; push rbx; jz; pop rbx; ret
                  "\x31\xc0"sv));             // xor eax, eax
  EXPECT_FALSE(
      RuleAtEndOf("\xc3\x55\x48\x89\xe5"  // ret; push rbp; mov rbp, rsp
                  "\xff\xd3"sv));         // call rbx
}

}  // namespace
}  // namespace profd
