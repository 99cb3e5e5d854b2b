#include "collector/tags/allocation_reader.h"

#include <ucontext.h>

#include <cmath>
#include <map>
#include <thread>

#include "collector/tags/sdk_testing.h"

namespace profd::testing {
namespace {

struct Sum {
  uint64_t bytes = 0;
  double objects = 0;
  uint64_t samples = 0;
  uint64_t dropped = 0;
};

struct Watcher {
  explicit Watcher(uint64_t interval) : reader(segment, interval) {}

  void Drain(MonoTime until = Instant()) {
    reader.Drain(until, [&](const ClassAllocation& allocation) {
      Sum& sum = sums[reader.ClassName(allocation.class_index)];
      sum.bytes += allocation.bytes;
      sum.objects += allocation.objects;
      sum.samples += allocation.dropped_samples == 0;
      sum.dropped += allocation.dropped_samples;
      last = allocation;
      stack.assign(allocation.state.stack.begin(), allocation.state.stack.end());
    });
  }

  profd_class pair = profd_make_class("Pair");
  SdkSegment segment = FindOwnSegment().value();
  AllocationReader reader;
  std::map<std::string, Sum> sums;
  ClassAllocation last;
  std::string stack;
};

void Allocate(profd_class type, size_t size, int count = 1) {
  for (int i = 0; i < count; ++i) profd_record_allocation(type, size);
}

SDK_TEST(AllocationReader, TakesEveryObjectFromItsStartAtAnIntervalOfOne) {
  Allocate(profd_make_class("Pair"), 1000);
  Watcher watcher(1);
  const profd_tag user = profd_make_tag("user");
  profd_set_user_tag(user);
  Allocate(watcher.pair, 24, 100);
  Allocate(profd_make_class("Empty"), 0, 3);
  Allocate(999, 8);
  const MonoTime cut = Instant();
  Allocate(watcher.pair, 24);
  watcher.Drain(cut);
  EXPECT_EQ(watcher.sums["Pair"].bytes, 2400);
  EXPECT_EQ(watcher.sums["Empty"].objects, 3);
  EXPECT_EQ(watcher.sums["[Unknown Class]"].bytes, 8);
  watcher.Drain();
  EXPECT_EQ(watcher.sums["Pair"].samples, 101);
  EXPECT_EQ(watcher.sums["Pair"].dropped, 0);
  EXPECT_EQ(watcher.last.inner_tid, gettid());
  EXPECT_EQ(watcher.last.tags >> PROFD_USER_SHIFT, user);
  EXPECT_GT(watcher.last.time, cut);
}

SDK_TEST(AllocationReader, TotalsStayExactThroughAnOverrun) {
  Watcher watcher(1);
  const profd_class early = profd_make_class("Early");
  Allocate(early, 40, 10);
  {
    const std::jthread other([&] { Allocate(watcher.pair, 24, 20'000); });
    Allocate(watcher.pair, 24, 20'000);
  }
  watcher.Drain();
  const Sum& sum = watcher.sums["Pair"];
  EXPECT_GT(sum.dropped, 0);
  EXPECT_EQ(sum.samples + sum.dropped, 40'000);
  EXPECT_EQ(sum.objects, 40'000);
  EXPECT_EQ(sum.bytes, 24 * 40'000);
  EXPECT_EQ(watcher.sums["Early"].dropped, 10);
  EXPECT_EQ(watcher.sums["Early"].bytes, 400);
}

SDK_TEST(AllocationReader, EstimatesAreUnbiasedForEverySize) {
  constexpr double kInterval = 4096;
  Watcher watcher(kInterval);
  const std::map<size_t, int> counts = {{16, 400}, {1000, 8}, {4096, 2}, {30'000, 1}, {1 << 20, 1}};
  constexpr int kRounds = 5000;
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& [size, count] : counts) {
      Allocate(profd_make_class(std::to_string(size).c_str()), size, count);
    }
  }
  watcher.Drain();
  for (const auto& [size, count] : counts) {
    const Sum& sum = watcher.sums[std::to_string(size)];
    const double objects = count * kRounds;
    const double p = -std::expm1(size / -kInterval);
    const double error = 6 * std::sqrt(objects * (1 - p) / p) + 2;
    EXPECT_NEAR(sum.objects, objects, error) << size;
    EXPECT_NEAR(sum.bytes, objects * size, error * size) << size;
    EXPECT_NEAR(sum.objects * p / (sum.samples + sum.dropped), 1, 1e-4) << size;
  }
}

SDK_TEST(AllocationReader, GapsBetweenSamplesAreExponential) {
  constexpr int kInterval = 1000;
  constexpr int kGaps = 20'000;
  Watcher watcher(kInterval);
  const uint64_t& samples = watcher.segment.classes()[watcher.pair].samples;
  std::vector<double> gaps(kGaps);
  for (double& gap : gaps) {
    for (const uint64_t before = samples; LoadShared(samples) == before; ++gap) {
      Allocate(watcher.pair, 1);
    }
  }
  std::ranges::sort(gaps);
  // Kolmogorov and Smirnov: chance exceeds this distance less than once in 10^7 runs.
  for (int i = 0; i < kGaps; ++i) {
    ASSERT_NEAR(-std::expm1(-gaps[i] / kInterval), 1.0 * i / kGaps, 3 / std::sqrt(kGaps) + 1e-3);
  }
}

SDK_TEST(AllocationReader, CopiesTheCallersStackAndNoMore) {
  Watcher watcher(1);
  const auto check = [&] {
    const char mark[] = "a mark in the frame";
    asm volatile("" : : "r"(mark) : "memory");
    profd_record_allocation(watcher.pair, 8);
    watcher.Drain();
    const Registers& registers = watcher.last.state.registers;
    EXPECT_EQ(registers[kFramePointer], reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
    const size_t offset = reinterpret_cast<uintptr_t>(mark) - registers[kStackPointer];
    EXPECT_EQ(watcher.stack.substr(offset, sizeof mark - 1), mark);
    EXPECT_FALSE(watcher.last.state.stack_cut);
  };
  check();
  std::thread(check).join();
}

SDK_TEST(AllocationReader, StaysWithinThePageOnACoroutinesStack) {
  Watcher watcher(1);
  constexpr size_t kBytes = 64 << 10;
  const ScopedMmap memory(2 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  ASSERT_EQ(mprotect(memory.data(), kBytes, PROT_READ | PROT_WRITE), 0);
  const auto check = [&] {
    ucontext_t caller;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {.ss_sp = memory.data(), .ss_size = kBytes};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, [] { Allocate(0, 8); }, 0);
    swapcontext(&caller, &coroutine);
    watcher.Drain();
    EXPECT_TRUE(watcher.last.state.stack_cut);
    EXPECT_EQ(watcher.last.state.registers[kStackPointer] + watcher.stack.size(),
              reinterpret_cast<uintptr_t>(memory.data() + kBytes));
  };
  check();
  std::thread(check).join();
}

SDK_TEST(AllocationReader, TheShortestIntervalWinsAndALapseStopsSampling) {
  Watcher fine(1);
  Watcher coarse(1 << 30);
  Allocate(fine.pair, 8, 10);
  for (Watcher* watcher : {&fine, &coarse}) {
    watcher->Drain();
    EXPECT_EQ(watcher->sums["Pair"].samples, 10);
  }
  WritableHeader(fine.segment).allocation_lease = ToNanos(Instant());
  Allocate(fine.pair, 8, 10);
  EXPECT_EQ(fine.segment.header().allocation_lease, 0);
  fine.Drain();
  EXPECT_EQ(fine.sums["Pair"].samples, 10);
  EXPECT_EQ(fine.reader.lapses(), 1);
}

}  // namespace
}  // namespace profd::testing
