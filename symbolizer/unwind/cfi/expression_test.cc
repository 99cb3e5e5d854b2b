#include "symbolizer/unwind/cfi/expression.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace profd {
namespace {

constexpr std::array<uint64_t, 2> kStack = {0x1122334455667788, 7};

Evaluation Compute(const std::vector<uint8_t>& expression, VirtualAddress pc = 0,
                   std::optional<uint64_t> cfa = std::nullopt) {
  ThreadState state{.stack = {reinterpret_cast<const uint8_t*>(kStack.data()), sizeof(kStack)}};
  state.registers[kStackPointer] = 1000;
  state.registers[kProgramCounter] = pc;
  return Evaluate(expression, Frame(state), cfa);
}

TEST(Expression, ALinkageStubsFrameGrowsAfterItsPush) {
  const std::vector<uint8_t> cfa = {DW_OP_breg7, 8,         DW_OP_breg16, 0,
                                    DW_OP_lit15, DW_OP_and, DW_OP_lit11,  DW_OP_ge,
                                    DW_OP_lit3,  DW_OP_shl, DW_OP_plus};
  EXPECT_EQ(Compute(cfa, 0x1030).value, 1008);
  EXPECT_EQ(Compute(cfa, 0x103b).value, 1016);
}

TEST(Expression, ReadsTheCopyAndNothingElse) {
  EXPECT_EQ(Compute({DW_OP_breg7, 8, DW_OP_deref}).value, 7);
  EXPECT_EQ(Compute({DW_OP_breg7, 0, DW_OP_deref_size, 2}).value, 0x7788);
  constexpr uint8_t kMinusOne = 0x7f;
  for (const uint8_t offset : {uint8_t{9}, uint8_t{16}, kMinusOne}) {
    const Evaluation outside = Compute({DW_OP_breg7, offset, DW_OP_deref});
    EXPECT_TRUE(!outside.value && outside.left_the_copy) << int{offset};
  }
}

TEST(Expression, OperandsKeepTheirOrder) {
  EXPECT_EQ(Compute({DW_OP_call_frame_cfa, DW_OP_lit8, DW_OP_minus}, 0, 2000).value, 1992);
  EXPECT_EQ(Compute({DW_OP_const1s, 0xf8, DW_OP_plus}, 0, 2000).value, 1992);
  EXPECT_EQ(Compute({DW_OP_lit1, DW_OP_lit8, DW_OP_swap, DW_OP_minus}).value, 7);
  EXPECT_EQ(Compute({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot}).value, 2);
}

TEST(Expression, BranchesAreTakenAndLoopsEnd) {
  EXPECT_EQ(Compute({DW_OP_lit5, DW_OP_skip, 1, 0, DW_OP_lit6}).value, 5);
  EXPECT_EQ(Compute({DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit6}).value, 6);
  EXPECT_FALSE(Compute({DW_OP_lit5, DW_OP_skip, 0xfc, 0xff}).value);
  EXPECT_FALSE(Compute({DW_OP_skip, 0xfd, 0xff}).value);
}

TEST(Expression, FaultsFail) {
  EXPECT_FALSE(Compute({}).value);
  EXPECT_FALSE(Compute({DW_OP_lit1, DW_OP_plus}).value);
  EXPECT_FALSE(Compute({DW_OP_lit1, DW_OP_lit0, DW_OP_div}).value);
  EXPECT_FALSE(Compute({DW_OP_bregx, 99, 0}).value);
  EXPECT_FALSE(Compute({DW_OP_bregx, 0x80, 0x80, 0x80, 0x80, 0x10, 0}).value);
  EXPECT_FALSE(Compute(std::vector<uint8_t>(100, DW_OP_lit1)).value);
  EXPECT_FALSE(Compute({DW_OP_const4u, 1}).value);
  EXPECT_FALSE(Compute({DW_OP_lit1, DW_OP_skip, 9, 0}).value);
  EXPECT_FALSE(Compute({DW_OP_lit1, DW_OP_skip, 0, 0x80}).value);
}

}  // namespace
}  // namespace profd
