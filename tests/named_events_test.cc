// --kind=event, on a program that knows its own counts. The engine's tests have the rest.

#include <gmock/gmock.h>

#include "base/io/file.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class NamedEventTest : public BothEventsTest {
 protected:
  // The daemon watches from its start, so no fetch has to catch the program at work.
  Folded Profile(const std::string& event) {
    RunAttached("faults", {}, {"--event=" + event, "-o", "own.folded"});
    return Fetch({"--event=" + event});
  }

  Outcome Try(const std::string& event) {
    const Subprocess& program = StartProgram("faults");
    return Spawn(Profd({"--pid", PidOf(program), "--duration=100ms", "--event=" + event})).Wait();
  }
};
WITH_BOTH_EVENTS(NamedEventTest);

// Nothing here is drawn at random. A function's count is off by at most one sampling period on each
// CPU at each of its ends, and a period is about a thousand faults.
TEST_P(NamedEventTest, PageFaultsAddUpUnderTheirFunctions) {
  const Folded faults = Profile("page-faults");
  EXPECT_NEAR(faults.Complete().EndingIn("main;many").total(), 120'000, 8000) << faults;
  EXPECT_NEAR(faults.Complete().EndingIn("main;few").total(), 40'000, 8000) << faults;
  const v1::Losses losses = Status().losses();
  EXPECT_EQ(losses.unexplained() + losses.excess_ns(), 0U);
}

TEST_P(NamedEventTest, ContextSwitchesAreCountedOrRefusedWithTheRemedy) {
  if (!per_cpu() && std::stoi(ReadFile("/proc/sys/kernel/perf_event_paranoid").value()) >= 2) {
    const Outcome refused = Try("context-switches");
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("Run profd with sudo"));
    return;
  }
  // A busy host adds preemptions.
  const Folded switches = Profile("context-switches");
  EXPECT_NEAR(switches.With("main;naps").total(), 250, 100) << switches;
}

TEST_P(NamedEventTest, AHardwareEventWorksOrSaysThatThereIsNoCounter) {
  const Outcome outcome = Try("instructions");
  EXPECT_THAT(outcome.status == 0 ? outcome.out : outcome.err,
              HasSubstr(outcome.status == 0 ? "instructions profile" : "no hardware counter"));
}

}  // namespace
}  // namespace profd::testing
