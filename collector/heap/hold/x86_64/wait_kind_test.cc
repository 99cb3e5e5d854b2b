#include "collector/heap/hold/wait_kind.h"

#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

namespace profd {
namespace {

using enum WaitKind;

constexpr uint64_t kForEver = -1;
constexpr uint64_t kPointer = 0x1000;

WaitKind KindOf(int64_t call, std::array<uint64_t, 6> arguments = {}, Descriptor file = {}) {
  return KindOfWait({call, arguments}, [&](int) { return file; });
}

TEST(KindOfWaitTest, OnlyARelativeTimeoutNeedsTheRestartCall) {
  EXPECT_EQ(KindOf(SYS_futex, {0, FUTEX_WAIT_PRIVATE, 0, kPointer}), kResumesThroughRestartCall);
  EXPECT_EQ(KindOf(SYS_futex, {0, FUTEX_WAIT_PRIVATE, 0, 0}), kResumes);
  EXPECT_EQ(KindOf(SYS_futex, {0, FUTEX_WAIT_BITSET_PRIVATE, 0, kPointer}), kResumes);
  EXPECT_EQ(KindOf(SYS_clock_nanosleep, {0, 0}), kResumesThroughRestartCall);
  EXPECT_EQ(KindOf(SYS_clock_nanosleep, {0, TIMER_ABSTIME}), kResumes);
  EXPECT_EQ(KindOf(SYS_poll, {0, 0, 100}), kResumesThroughRestartCall);
  EXPECT_EQ(KindOf(SYS_poll, {0, 0, kForEver}), kResumes);
}

TEST(KindOfWaitTest, AWaitThatFailsCanBeRepairedOnlyWithoutATimeout) {
  EXPECT_EQ(KindOf(SYS_epoll_wait, {0, 0, 0, kForEver}), kRepairable);
  EXPECT_EQ(KindOf(SYS_epoll_wait, {0, 0, 0, 100}), kStartsOver);
  EXPECT_EQ(KindOf(SYS_rt_sigtimedwait, {0, 0, 0}), kRepairable);
  EXPECT_EQ(KindOf(SYS_rt_sigtimedwait, {0, 0, kPointer}), kStartsOver);
}

TEST(KindOfWaitTest, ACallThatMayBeHalfDoneIsNotResumed) {
  EXPECT_EQ(KindOf(SYS_read), kResumes);
  EXPECT_EQ(KindOf(SYS_read, {}, {.has_limit = true}), kStartsOver);
  EXPECT_EQ(KindOf(SYS_recvfrom, {0, 0, 0, MSG_WAITALL}), kStartsOver);
  EXPECT_EQ(KindOf(SYS_recvmsg, {0, 0, MSG_WAITALL}), kStartsOver);
  EXPECT_EQ(KindOf(SYS_write), kStartsOver);
  EXPECT_EQ(KindOf(SYS_ioctl), kStartsOver);
}

}  // namespace
}  // namespace profd
