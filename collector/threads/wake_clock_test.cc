#include "collector/threads/wake_clock.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <thread>

#include "tests/support/subprocess.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

TEST(WakeClock, DatesTheEndOfASleep) {
  WakeClock clock;
  // A wait for a CPU just before the sleep makes the result earlier.
  testing::WaitUntil("a sleep that starts at once", [&] {
    const MonoTime start = Now();
    clock.BeforeSleep();
    std::this_thread::sleep_for(milliseconds(20));
    const MonoTime until = clock.AsleepUntil().value_or(MonoTime());
    EXPECT_LE(until, Now());
    return until >= start + milliseconds(19);
  });
}

TEST(WakeClock, TellsNothingOfNoSleepOrOfTwo) {
  WakeClock clock;
  clock.BeforeSleep();
  EXPECT_EQ(clock.AsleepUntil(), std::nullopt);
  clock.BeforeSleep();
  for (int sleep = 0; sleep < 2; ++sleep) std::this_thread::sleep_for(milliseconds(20));
  EXPECT_EQ(clock.AsleepUntil(), std::nullopt);
}

struct StarvedWake {
  MonoTime sent;
  MonoTime ran_again;
  std::optional<MonoTime> asleep_until;
};

// Wakes a thread of the lowest priority, and then keeps it from the CPU that the two share.
void WakeAndStarve(StarvedWake& wake) {
  cpu_set_t only{};
  CPU_SET(sched_getcpu(), &only);
  ASSERT_EQ(sched_setaffinity(0, sizeof(only), &only), 0);
  const ScopedFd event(eventfd(0, EFD_CLOEXEC));
  const std::jthread sleeper([&] {
    const sched_param none{};
    EXPECT_EQ(sched_setscheduler(0, SCHED_IDLE, &none), 0);
    WakeClock clock;
    // Uses up its claim to the CPU.
    while (CpuTime() < milliseconds(1)) continue;
    clock.BeforeSleep();
    eventfd_t count = 0;
    eventfd_read(event.get(), &count);
    wake.ran_again = Now();
    wake.asleep_until = clock.AsleepUntil();
  });
  std::this_thread::sleep_for(milliseconds(20));
  eventfd_write(event.get(), 1);
  wake.sent = Now();
  while (Now() < wake.sent + milliseconds(30)) continue;
}

TEST(WakeClock, LeavesOutTheWaitForACpu) {
  StarvedWake wake;
  testing::WaitUntil("a thread that waits for a CPU", [&] {
    std::thread([&] { WakeAndStarve(wake); }).join();
    return wake.asleep_until && wake.ran_again > wake.sent + milliseconds(2);
  });
  EXPECT_LT(wake.asleep_until.value_or(MonoTime::max()), wake.sent + milliseconds(1));
}

}  // namespace
}  // namespace profd
