// How much each tool slows its target. Short laps with and without it alternate, so that a noisy
// host affects both alike.

#include <absl/strings/str_format.h>

#include "tests/bench/cpu/perf_run.h"
#include "tests/bench/cpu/rows.h"
#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/readings.h"

namespace profd::testing {
namespace {

constexpr double kMaxPoints = 0.5;
constexpr double kMaxPingPongPercent = 10;

class Runner {
 public:
  // On one CPU, where a ping-pong is all context switches.
  explicit Runner(const char* kind)
      : process_({"taskset", "--cpu-list", "0", "tests/bench/cpu/laps", kind}) {
    Lap();
  }

  double Lap() {
    process_.Tell();
    return std::stod(process_.Await("lap " + std::to_string(laps_++) + ": "));
  }

  template <typename Tool>
  double LapUnder() {
    const Tool tool(process_.pid());
    return Lap();
  }

 private:
  const Subprocess process_;
  int laps_ = 0;
};

class Drain {
 public:
  explicit Drain(pid_t /*target*/) { process_.Await("ready"); }

 private:
  const Subprocess process_{{"tests/bench/cpu/drain"}};
};

double PercentOver(double slow, double plain) { return 100 * (slow / plain - 1); }

int Laps(const BenchPlan& plan, Duration for_each) {
  return std::max<int>(plan.rounds * plan.run / for_each, 3);
}

}  // namespace

void MeasureSlowdown(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("slowdown")) return;
  Runner runner("loop");
  Readings profd;
  Readings drain;
  Readings gap;
  for (int lap = 0; lap < Laps(plan, std::chrono::seconds(3)); ++lap) {
    const bool profd_first = lap % 2 == 0;
    const double first = profd_first ? runner.LapUnder<DaemonRun>() : runner.LapUnder<Drain>();
    const double plain = runner.Lap();
    const double last = profd_first ? runner.LapUnder<Drain>() : runner.LapUnder<DaemonRun>();
    const double ours = PercentOver(profd_first ? first : last, plain);
    const double least = PercentOver(profd_first ? last : first, plain);
    profd.Add(ours);
    drain.Add(least);
    gap.Add(ours - least);
  }
  results.Add(
      {"A busy loop's slowdown at 1 kHz", "within 0.5 points of a reader that only drains",
       gap.Describe(" points", 2), gap.Median() <= kMaxPoints,
       absl::StrFormat("profd: %.1f%%; the reader: %.1f%%", profd.Median(), drain.Median())});
}

void MeasurePingPong(const BenchPlan& plan, BenchResults& results) {
  if (!plan.Wants("ping-pong")) return;
  Runner runner("ping-pong");
  Readings profd;
  Readings perf;
  for (int lap = 0; lap < Laps(plan, std::chrono::seconds(6)); ++lap) {
    const double before = runner.Lap();
    const double ours = runner.LapUnder<DaemonRun>();
    const double after = runner.Lap();
    profd.Add(PercentOver(ours, (before + after) / 2));
    if (lap % 5 == 0) perf.Add(PercentOver(runner.LapUnder<PerfRun>(), after));
  }
  results.Add({"A pipe ping-pong's slowdown", "under 10%", profd.Describe("%"),
               profd.Median() < kMaxPingPongPercent, "`perf record -p`: " + perf.Describe("%", 0)});
}

}  // namespace profd::testing
