#pragma once

#include <list>

#include "tests/harm/builds.h"
#include "tests/harm/outside_view.h"
#include "tests/support/harness.h"

namespace profd::testing {

// Tracks the awkward program through profd and profctl.
class HarmFixture : public ProfdTest {
 protected:
  HeapTarget& StartAwkward(const Argv& commands = {}, const Build& build = kBuilds[0]) {
    SpawnOptions options = spawn_options_;
    options.environment.emplace_back(build.preload);
    const std::string name = "awkward" + std::to_string(targets_.size());
    return targets_.emplace_back(Argv{Install(build.path, name)} + commands, options);
  }

  v1::Heap HeapOf(const Subprocess& target) {
    const v1::GetStatusResponse status = Status();
    for (const v1::Target& each : status.targets()) {
      if (each.pid() == target.pid() && each.state() == v1::Target::RUNNING) return each.heap();
    }
    return {};
  }

  // Makes the target allocate until profd has a sample, or has refused. Returns the refusal.
  std::string AllocateUntilSampled(HeapTarget& target) {
    v1::Heap heap;
    WaitUntil("a sample of the heap", [&] {
      target.Run("allocate");
      heap = HeapOf(target);
      return heap.state() == v1::Heap::REFUSED ||
             (heap.state() == v1::Heap::TRACKING && heap.samples() > 0);
    });
    return heap.refusal();
  }

  void TurnOn(HeapTarget& target) {
    Ctl({"set", "--native-alloc=on"});
    const std::string refusal = AllocateUntilSampled(target);
    if (!refusal.empty()) throw std::runtime_error(refusal);
  }

  void TurnOff() { Ctl({"set", "--native-alloc=off"}); }

  void ExpectExactCount(HeapTarget& target) {
    target.Run("pile");
    const Argv fetch = {"--kind=native-alloc", "--pid", PidOf(target)};
    const Folded total = Fetch(fetch + Argv{"--alloc=total"});
    EXPECT_NEAR(total.With("Pile").total(), kPileBlocks * kPileBlockSize, 10) << total;
    EXPECT_EQ(Fetch(fetch).With("Pile").total(), 0U);
  }

 private:
  std::list<HeapTarget> targets_;
};

// For TEST_P, with each of the listed values in turn.
template <typename T>
class HarmFixtureWith : public HarmFixture, public ::testing::WithParamInterface<T> {};

inline void PrintTo(const Build& build, std::ostream* out) { *out << build.name; }

#define WITH_EVERY_BUILD(suite)                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(kBuilds), \
                           ::testing::PrintToStringParamName())

}  // namespace profd::testing
