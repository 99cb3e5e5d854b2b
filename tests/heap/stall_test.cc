// A target that holds its own memory lock stalls every read of its memory. That holds up nothing
// but its own tracking.

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <future>

#include "tests/heap/tracked.h"

namespace {

// While it is set, reads of the memory of these processes wait.
struct Stall {
  std::atomic<bool> is_on = false;
  std::vector<std::string> paths;
  std::atomic<int> caught = 0;
};

Stall& TheStall() {
  static Stall& stall = *new Stall();
  return stall;
}

}  // namespace

extern "C" ssize_t pread(int fd, void* data, size_t size, off_t offset) {
  if (Stall& stall = TheStall(); stall.is_on) {
    const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd));
    if (std::ranges::count(stall.paths, path) > 0) {
      ++stall.caught;
      stall.is_on.wait(true);
    }
  }
  return syscall(SYS_pread64, fd, data, size, offset);
}

namespace profd::testing {
namespace {

TEST(StallTest, HoldsUpNoDrainNoStopAndNoOtherProcess) {
  HeapTarget busy;
  HeapTarget idle;
  HeapTarget untracked;
  HeapTarget healthy;
  const std::string original = busy.Code();
  const std::string untouched = untracked.Code();
  Tracked of_busy(busy.pid());
  Tracked of_idle(idle.pid());
  of_busy.Run(busy, "leak 5 10");

  Stall& stall = TheStall();
  for (const HeapTarget* target : {&busy, &idle, &untracked}) {
    stall.paths.push_back("/proc/" + PidOf(*target) + "/mem");
  }
  stall.is_on = true;
  of_busy.tracker->Refresh();
  of_idle.tracker->Refresh();
  auto refusal = std::async(std::launch::async, [&] { return RefusalOf(untracked.pid()); });
  WaitUntil("all three to stall", [&] { return stall.caught >= 3; });

  of_idle.Drain();
  of_busy.Run(busy, "leak 5 10");
  EXPECT_EQ(of_busy.Live().objects, 10);
  Tracked of_healthy(healthy.pid());
  of_healthy.Run(healthy, "leak 5 10");
  EXPECT_EQ(of_healthy.Live().objects, 5);
  of_busy.tracker->Stop();
  EXPECT_EQ(of_busy.tracker->status().phase, HeapStatus::Phase::kStopped);
  of_busy.tracker.reset();
  EXPECT_THAT(refusal.get(), ::testing::HasSubstr("does not answer"));

  stall.is_on = false;
  stall.is_on.notify_all();
  WaitUntil("the hooks to come out", [&] { return busy.Code() == original; });
  WaitUntil("the late attach to let go", [&] { return RefusalOf(untracked.pid()) == "tracked"; });
  EXPECT_TRUE(untracked.Code() == untouched);
}

}  // namespace
}  // namespace profd::testing
