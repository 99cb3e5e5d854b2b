#include "collector/perf/breakpoint_bursts.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "tests/support/privilege.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

[[gnu::noinline]] void Watched() { asm volatile(""); }

TEST(BreakpointBursts, HitsGoOnIfABurstRunsOutWhileItIsDelivered) {
  REQUIRE_ROOT();
  const ProcDir self = ProcDir::Open(getpid()).value();
  const auto bursts =
      BreakpointBursts::Start(self, {reinterpret_cast<VirtualAddress>(&Watched)}).value();
  int hits = 0;
  const auto count = [&](const SampleEvent&, double) { ++hits; };
  const auto run_out = [&](const SampleEvent&, double) {
    for (++hits; hits < 100; ++hits) Watched();
  };
  bursts->Poll(self, count);
  Watched();
  WaitUntil("the first hit", [&] {
    bursts->Poll(self, run_out);
    return hits > 0;
  });

  hits = 0;
  EXPECT_NO_THROW(WaitUntil("more hits than one burst has", [&] {
    for (int i = 0; i < 10; ++i) Watched();
    bursts->Poll(self, count);
    return hits > 100;
  }));
}

}  // namespace
}  // namespace profd::testing
