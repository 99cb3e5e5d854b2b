// The sampling clock does not keep step with programs that run on timers.

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <map>
#include <numbers>
#include <sstream>

#include "tests/support/samplers.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

struct Sweep {
  double period_ms = 0;
  // For each of two runs.
  int run_ms = 0;
};

// The sums of a workload's runs.
struct Totals {
  double first_half = 0;
  double both_halves = 0;
  double expected_first_half = 0;
  double cpu_ms = 0;
  double sampled_ms = 0;
  double unsampled_ms = 0;

  void operator+=(const Totals& other) {
    first_half += other.first_half;
    both_halves += other.both_halves;
    expected_first_half += other.expected_first_half;
    cpu_ms += other.cpu_ms;
    sampled_ms += other.sampled_ms;
    unsampled_ms += other.unsampled_ms;
  }
};

class ClockTest : public BothEventsTest {
 protected:
  void ExpectWithinError(const Sweep& sweep, const Totals& it) const {
    EXPECT_NEAR(it.first_half, it.expected_first_half, ToleranceForVariance(it.both_halves / 4));
    const double error_ms = sweep.period_ms * CountTolerance(it.cpu_ms / sweep.period_ms);
    EXPECT_NEAR(it.sampled_ms + it.unsampled_ms, it.cpu_ms, 0.05 * it.cpu_ms + error_ms);
    // Counting a gap must not stand in for sampling. Waking up is up to a third of a short cycle,
    // and that takes privilege to sample.
    EXPECT_GE(it.sampled_ms, (per_cpu() ? 0.85 : 0.6) * it.cpu_ms - error_ms);
  }

  void CheckAll(const Sweep& sweep, const std::vector<int>& spin_cycles_us) {
    for (const std::string file : {"before.profd", "after.profd"}) {
      Subprocess& daemon =
          StartDaemon({"--period", std::to_string(std::lround(sweep.period_ms)) + "ms"});
      for (const int cycle_us : spin_cycles_us) RunTogether("spin", {cycle_us}, sweep.run_ms / 2);
      for (const char* mode : {"timer", "sleep", "poll"}) {
        RunTogether(mode, {250, 1000, 3333, 10'000, 20'000}, sweep.run_ms);
      }
      Ctl({"fetch", "-o", file});
      daemon.Signal(SIGTERM);
      daemon.Wait();
    }
    // The diff's own margin lets one false alarm in some hundreds through, so it gets a wider one.
    const Folded before(Ctl({"show", "before.profd", "--format=folded"}));
    const double limit = std::numbers::sqrt2 * ShareTolerance(50, before.total());
    const Outcome diff = RunToEnd(
        Profctl({"diff", "before.profd", "after.profd", "--fail-above=" + std::to_string(limit)}),
        spawn_options_);
    EXPECT_EQ(diff.status, 0) << diff.out << diff.err;

    Totals of_sleepers;
    for (const auto& [workload, totals] : totals_) {
      SCOPED_TRACE(workload.first + ", a cycle of " + std::to_string(workload.second) + " us");
      ExpectWithinError(sweep, totals);
      if (workload.first != "spin") of_sleepers += totals;
    }
    SCOPED_TRACE("all that sleep, together");
    ExpectWithinError(sweep, of_sleepers);
  }

 private:
  void RunTogether(const std::string& mode, const std::vector<int>& cycles_us, int run_ms) {
    std::vector<Subprocess*> programs;
    Argv attach = {"attach"};
    for (const int cycle_us : cycles_us) {
      programs.push_back(
          &StartReady({program_, mode, std::to_string(cycle_us), std::to_string(run_ms)}));
      attach.push_back(PidOf(*programs.back()));
    }
    Ctl(attach);
    for (const Subprocess* program : programs) program->Tell();
    for (Subprocess* program : programs) program->Wait();
    for (size_t i = 0; i < programs.size(); ++i) Add(*programs[i], totals_[{mode, cycles_us[i]}]);
  }

  void Add(const Subprocess& program, Totals& totals) {
    double first_part = 0;
    double cpu_ms = 0;
    std::istringstream(program.Await("truth ")) >> first_part >> cpu_ms;
    const Folded profile = Fetch({"--pid", PidOf(program)});
    const auto first = static_cast<double>(profile.With("first_half").total());
    const double both = first + static_cast<double>(profile.With("second_half").total());
    v1::FetchRequest request;
    request.mutable_filter()->add_pids(program.pid());
    const v1::Header header = FetchMessage(request).header();
    totals.first_half += first;
    totals.both_halves += both;
    totals.expected_first_half += first_part * both;
    totals.cpu_ms += cpu_ms;
    totals.sampled_ms += (header.total_weight() - header.losses().excess_ns()) / 1e6;
    totals.unsampled_ms += header.losses().unsampled_ns() / 1e6;
  }

  // By mode and cycle.
  std::map<std::pair<std::string, int>, Totals> totals_;
  const std::string program_ = Install("tests/account/periodic");
};
WITH_BOTH_EVENTS(ClockTest);

TEST_P(ClockTest, AtOneMillisecond) { CheckAll({1, 600}, {250, 1000, 2000}); }

// As the installed service samples.
using ServiceClockTest = ClockTest;
WITH_EVENTS(ServiceClockTest, "PerCpu");

TEST_P(ServiceClockTest, AtTenMilliseconds) { CheckAll({10, 1500}, {1000, 10'000, 20'000}); }

}  // namespace
}  // namespace profd::testing
