// What tracking takes from a process and from profd: address space, descriptors, stack and threads.

#include <sstream>
#include <thread>

#include "tests/harm/harm_fixture.h"

namespace profd::testing {
namespace {

class FootprintTest : public HarmFixtureWith<std::string> {
 protected:
  void SetUp() override {
    HarmFixture::SetUp();
    if (GetParam() == "User") return DropPrivilege();
    REQUIRE_ROOT();
  }
};

TEST_P(FootprintTest, IsSmallAndDoesNotGrowWithEachRound) {
  HeapTarget& target = StartAwkward({"reserve", "allocate"});
  const pid_t pid = target.pid();
  const uint64_t size = StatusOf(pid, "VmSize");
  const auto descriptors = DescriptorsOf(pid);
  const auto expect_small = [&] {
    ASSERT_LE(StatusOf(pid, "VmSize") - size, 8U << 10);
    ASSERT_EQ(DescriptorsOf(pid), descriptors);
    ASSERT_EQ(StatusOf(pid, "Threads"), 1U);
  };
  AttachTo(target);
  std::string first_maps;
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    TurnOn(target);
    expect_small();
    if (round == 0) first_maps = ProcText(pid, "maps");
    TurnOff();
    expect_small();
  }
  EXPECT_LE(std::ranges::count(ProcText(pid, "maps"), '\n'), std::ranges::count(first_maps, '\n'));
}

// The agent may not fit beside the rest in a user's limit on locked memory.
TEST_P(FootprintTest, LocksNoMemory) {
  HeapTarget& target = StartAwkward({"allocate", "restrict locked-memory"});
  const uint64_t locked = StatusOf(target.pid(), "VmLck");
  ASSERT_GT(locked, 0U);
  AttachTo(target, {"--native-alloc"});
  const std::string refusal = AllocateUntilSampled(target);
  EXPECT_TRUE(refusal.empty() || (GetParam() == "User" && !HasAgent(target.pid()))) << refusal;
  EXPECT_EQ(StatusOf(target.pid(), "VmLck"), locked);
}

INSTANTIATE_TEST_SUITE_P(, FootprintTest, ::testing::Values("Root", "User"),
                         [](const auto& test) { return test.param; });

class StackUseTest : public HarmFixtureWith<Build> {
 protected:
  // Only glibc does the same at each call. The others now and then do deep chores of their own.
  int BytesUsed(const HeapTarget& target, const std::string& label, const std::string& function) {
    int median = 0;
    int most = 0;
    std::istringstream(target.Await("stack " + label + " " + function + ": ")) >> median >> most;
    return GetParam().uses_glibc ? most : median;
  }
};

TEST_P(StackUseTest, IsAtMost64BytesMoreOr128InAll) {
  HeapTarget& target = StartAwkward({"paint cold", "allocate", "paint alone"}, GetParam());
  AttachTo(target);
  // Few calls are sampled at first, and then all are.
  for (const std::string interval : {"512K", "1"}) {
    Ctl({"set", "--alloc-interval=" + interval});
    Ctl({"set", "--native-alloc=on"});
    WaitUntil("the hooks", [&] { return IsHooked(target.pid()); });
    target.Run("paint " + interval);
    ASSERT_EQ(AllocateUntilSampled(target), "");
    for (const char* function : {"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign",
                                 "free", "new", "delete"}) {
      EXPECT_LE(BytesUsed(target, interval, function),
                std::max(BytesUsed(target, "alone", function) + 64, 128))
          << function << " at an interval of " << interval;
    }
    TurnOff();
  }
}

WITH_EVERY_BUILD(StackUseTest);

using IdleTest = HarmFixture;

// tests/bench/heap/idle_bench.cc has the time and the CPU that this takes.
TEST_F(IdleTest, ProcessesTakeNoThreadsAndAreNotWoken) {
  constexpr int kProcesses = 200;
  const std::string program = Install(kAwkward);
  std::vector<pid_t> pids;
  Argv arguments;
  for (int i = 0; i < kProcesses; ++i) {
    pids.push_back(StartReady({program}).pid());
    arguments = arguments + Argv{"--pid", std::to_string(pids.back())};
  }
  const Subprocess& daemon = StartDaemon(arguments);
  const uint64_t threads = StatusOf(daemon.pid(), "Threads");
  Ctl({"set", "--native-alloc=on"});
  for (const pid_t pid : pids) {
    WaitUntil("the hooks", [&] { return IsHooked(pid) && !IsTraced(pid); });
    WaitUntil("its read", [&] { return ProcText(pid, "syscall").starts_with("0 "); });
  }
  const auto wakeups = [&] {
    uint64_t sum = 0;
    for (const pid_t pid : pids) sum += StatusOf(pid, "voluntary_ctxt_switches");
    return sum;
  };
  const uint64_t before = wakeups();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_EQ(wakeups(), before);
  // The threads that served the calls may linger.
  EXPECT_LE(StatusOf(daemon.pid(), "Threads"), threads + kProcesses / 10);
}

}  // namespace
}  // namespace profd::testing
