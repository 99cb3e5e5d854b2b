#include "collector/heap/seccomp/seccomp_filter.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>

namespace profd {
namespace {

TEST(SeccompFilterTest, RunsArithmeticAndScratchMemory) {
  const SeccompFilter filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 3),
                                BPF_STMT(BPF_ST, 5),
                                BPF_STMT(BPF_LD | BPF_IMM, 100),
                                BPF_STMT(BPF_LDX | BPF_MEM, 5),
                                BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
                                BPF_STMT(BPF_MISC | BPF_TAX, 0),
                                BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
                                BPF_STMT(BPF_RET | BPF_A, 0)};
  EXPECT_EQ(RunSeccompFilter(filter, {.nr = 5}), 12U);
  EXPECT_EQ(RunSeccompFilter(filter, {.nr = 0}), SECCOMP_RET_KILL_THREAD);
}

TEST(SeccompFilterTest, AllowsACallOnlyIfEveryDescriptorPasses) {
  const SeccompFilter filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 17, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG)};
  EXPECT_TRUE(SeccompAllows(filter, {"writev", SYS_writev, {16}}, 0));
  EXPECT_FALSE(SeccompAllows(filter, {"writev", SYS_writev, {17}}, 0));
  EXPECT_FALSE(SeccompAllows(filter, {"writev", SYS_writev, {}, 0}, 0));
}

}  // namespace
}  // namespace profd
