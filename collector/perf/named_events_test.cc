#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>

#include "collector/live_host.h"
#include "collector/perf/per_thread_sampler.h"

namespace profd {
namespace {

// Samples its own page faults. On one CPU, and at a fixed period, nothing is left to chance.
class NamedEventsTest : public ::testing::Test, private EventSink {
 protected:
  void SetUp() override {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  }

  std::unique_ptr<EventStream> Open(uint64_t period) {
    const EventRequest request{
        .name = "page-faults",
        .period = period,
        .reserve = [](size_t /*descriptors*/) { return true; },
        .receive =
            [this](const SampleEvent& sample, uint64_t count) {
              EXPECT_TRUE(sample.has_state);
              sampled_ += count;
            },
    };
    return sampler_->OpenEvent(*LiveHost().Open(getpid()).value(), request).value();
  }

  static void Fault(size_t pages) {
    const size_t page = getpagesize();
    void* block =
        mmap(nullptr, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(block, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; ++i) static_cast<volatile char*>(block)[i * page] = 1;
    munmap(block, pages * page);
  }

  void Drain() { sampler_->Drain(Now(), *this); }

  const std::unique_ptr<Sampler> sampler_ = CreatePerThreadSampler({}).value();
  uint64_t sampled_ = 0;

 private:
  void OnSample(const SampleEvent& /*sample*/) override { ADD_FAILURE() << "taken for a tick"; }
  void OnMapping(const EventOrigin& /*origin*/, const MapsEntry& /*mapping*/) override {}
  void OnFork(const EventOrigin& /*parent*/, const EventOrigin& /*child*/) override {}
  void OnExec(const EventOrigin& /*origin*/, std::string_view /*name*/) override {}
  void OnThreadName(const EventOrigin& /*origin*/, std::string_view /*name*/) override {}
  void OnThreadExit(const EventOrigin& /*origin*/) override {}
  void OnEventsMissed() override {}
};

// The test's own code takes a few faults too.
constexpr double kOwnFaults = 250;

TEST_F(NamedEventsTest, AFixedPeriodGivesOneSampleForThatMany) {
  const std::unique_ptr<EventStream> stream = Open(1000);
  Fault(5500);
  EXPECT_NEAR(stream->Count(), 5500, kOwnFaults);
  Drain();
  EXPECT_EQ(sampled_, 5000);
}

TEST_F(NamedEventsTest, AnEventThatDoublesAnotherIsClosed) {
  const std::unique_ptr<EventStream> first = Open(1000);
  const std::unique_ptr<EventStream> second = Open(1000);
  Fault(2500);
  Drain();
  sampled_ = 0;
  Fault(3000);
  Drain();
  EXPECT_EQ(sampled_, 3000);
  EXPECT_EQ(second->Count(), 0);
}

TEST_F(NamedEventsTest, WhatAFullRingDropsIsCountedAsTheEvents) {
  const std::unique_ptr<EventStream> stream = Open(10);
  Fault(50'000);
  Drain();
  Fault(10);
  Drain();
  const SamplerLosses losses = sampler_->Losses();
  EXPECT_GT(losses.event_samples, 0);
  EXPECT_NEAR(sampled_ + (10 * losses.event_samples), 50'000, kOwnFaults);
  EXPECT_EQ(losses.ring_full, 0);
}

}  // namespace
}  // namespace profd
