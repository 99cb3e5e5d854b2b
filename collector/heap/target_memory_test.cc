#include "collector/heap/target_memory.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "collector/proc/cpus.h"
#include "tests/support/subprocess.h"

namespace profd {
namespace {

constexpr uint64_t kOld = 0x1111'1111'1111'1111;
constexpr uint64_t kNew = 0x2222'2222'2222'2222;
constexpr size_t kPage = 4096;

struct Tally {
  std::atomic<uint64_t> calls;
  std::atomic<uint64_t> changes;
  std::atomic<uint64_t> tears;
};

// One thread runs the code beside the page's first word, and the other watches that word.
[[noreturn]] void RunAndWatch(uint8_t* page, int watching_cpu, Tally& tally) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::memcpy(page, &kOld, sizeof(kOld));
  page[sizeof(kOld)] = 0xc3;  // ret
  const std::jthread watcher([&] {
    PinThread(pthread_self(), watching_cpu);
    const auto is_whole = [](uint64_t word) { return word == kOld || word == kNew; };
    for (uint64_t last = kNew;;) {
      const uint64_t word = *reinterpret_cast<volatile uint64_t*>(page);
      if (word != last && is_whole(last)) ++(is_whole(word) ? tally.changes : tally.tears);
      last = word;
    }
  });
  for (;; ++tally.calls) {
    reinterpret_cast<void (*)()>(page + sizeof(kOld))();
    sched_yield();
  }
}

// On Ice Lake, a plain write tears about 3% of these.
TEST(TargetMemory, CodeThatJustRanOnTheWritersCpuChangesInOneStep) {
  const std::vector<int> cpus = AllowedCpus();
  ASSERT_FALSE(cpus.empty());
  if (cpus.size() < 2) GTEST_SKIP() << "it needs two CPUs";
  ASSERT_TRUE(PinThread(pthread_self(), cpus[0]));
  auto& tally = *static_cast<Tally*>(
      mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  auto* page = static_cast<uint8_t*>(
      mmap(nullptr, kPage, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) RunAndWatch(page, cpus[1], tally);
  const TargetMemory memory = TargetMemory::Open(ProcDir::Open(child).value()).value();
  testing::WaitUntil("the child", [&] { return tally.changes > 0; });

  // The watcher misses those changes that come while it waits for its CPU.
  const MonoTime deadline = Now() + std::chrono::seconds(10);
  for (uint64_t write = 0; tally.changes < 5000 && Now() < deadline; ++write) {
    for (const uint64_t calls = tally.calls; tally.calls == calls && Now() < deadline;)
      sched_yield();
    const uint64_t word = write % 2 == 0 ? kNew : kOld;
    EXPECT_TRUE(memory.WriteCode(reinterpret_cast<VirtualAddress>(page), BytesOf(word)).ok());
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_GT(tally.changes, 100);
  // About one write in a million is still preempted at the wrong instant.
  EXPECT_LE(tally.tears, 1);
}

}  // namespace
}  // namespace profd
