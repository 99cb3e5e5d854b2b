#include "symbolizer/unwind/cfi/expression.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace profd {
namespace {

constexpr std::array<uint64_t, 2> kStack = {0x1122334455667788, 7};

Evaluation Compute(const Expression& expression, VirtualAddress pc = 0) {
  ThreadState state{.stack = {reinterpret_cast<const uint8_t*>(kStack.data()), sizeof(kStack)}};
  state.registers[kStackPointer] = 1000;
  state.registers[kProgramCounter] = pc;
  return Evaluate(expression, Frame(state), /*cfa=*/2000);
}

TEST(Expression, ALinkageStubsFrameGrowsAfterItsPush) {
  const Expression cfa = {{DW_OP_breg7, 8}, {DW_OP_breg16, 0}, {DW_OP_lit15},
                          {DW_OP_and},      {DW_OP_lit11},     {DW_OP_ge},
                          {DW_OP_lit3},     {DW_OP_shl},       {DW_OP_plus}};
  EXPECT_EQ(Compute(cfa, 0x1030).value, 1008);
  EXPECT_EQ(Compute(cfa, 0x103b).value, 1016);
}

TEST(Expression, ReadsTheCopyAndNothingElse) {
  EXPECT_EQ(Compute({{DW_OP_breg7, 8}, {DW_OP_deref}}).value, 7);
  EXPECT_EQ(Compute({{DW_OP_breg7, 0}, {DW_OP_deref_size, 2}}).value, 0x7788);
  for (const uint64_t offset : {uint64_t{9}, uint64_t{16}, -uint64_t{1}}) {
    const Evaluation outside = Compute({{DW_OP_breg7, offset}, {DW_OP_deref}});
    EXPECT_TRUE(!outside.value && outside.left_the_copy) << offset;
  }
}

TEST(Expression, OperandsKeepTheirOrder) {
  EXPECT_EQ(Compute({{DW_OP_call_frame_cfa}, {DW_OP_lit8}, {DW_OP_minus}}).value, 1992);
  EXPECT_EQ(Compute({{DW_OP_lit1}, {DW_OP_lit8}, {DW_OP_swap}, {DW_OP_minus}}).value, 7);
  EXPECT_EQ(Compute({{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot}}).value, 2);
}

TEST(Expression, BranchesAreTakenAndLoopsEnd) {
  EXPECT_EQ(Compute({{DW_OP_lit5, 0, 0, 0}, {DW_OP_skip, 1, 0, 1}, {DW_OP_lit6, 0, 0, 4}}).value,
            5);
  EXPECT_FALSE(Compute({{DW_OP_lit5, 0, 0, 0}, {DW_OP_skip, -uint64_t{4}, 0, 1}}).value);
  EXPECT_FALSE(Compute({{DW_OP_skip, -uint64_t{3}}}).value);
}

TEST(Expression, FaultsFail) {
  EXPECT_FALSE(Compute({}).value);
  EXPECT_FALSE(Compute({{DW_OP_lit1}, {DW_OP_plus}}).value);
  EXPECT_FALSE(Compute({{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}}).value);
  EXPECT_FALSE(Compute({{DW_OP_bregx, 99}}).value);
  EXPECT_FALSE(Compute({{DW_OP_bregx, uint64_t{1} << 32}}).value);
  EXPECT_FALSE(Compute(Expression(100, {DW_OP_lit1})).value);
}

}  // namespace
}  // namespace profd
