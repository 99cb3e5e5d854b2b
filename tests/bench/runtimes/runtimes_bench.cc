// What it costs to read Python and Java from outside at 1 kHz: profd's CPU time beside py-spy's,
// and how much each runtime is slowed. Fails if profd misses a target.

#include <cstdio>
#include <stdexcept>
#include <thread>

#include "base/io/file.h"
#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"
#include "tests/support/folded.h"

namespace profd::testing {
namespace {

constexpr double kTimesCheaper = 40;
constexpr double kMaxSlowdownPercent = 2;
constexpr int kRounds = 3;
constexpr int kSeconds = 10;
constexpr int kLaps = 40;

constexpr char kPython[] = "/usr/bin/python3";

// These two give the microseconds of CPU time for each sample, from the start to named stacks.
double CostOfProfd(pid_t target) {
  const DaemonRun daemon(target);
  std::this_thread::sleep_for(std::chrono::seconds(kSeconds));
  const Outcome fetch =
      RunToEnd(daemon.Profctl({"fetch", "--format=folded", "--no-inline"}), Offline());
  const Folded profile(fetch.out);
  if (!(profile.PercentWith("<module>") > 99)) throw std::runtime_error("profd read no Python");
  return 1e6 * (daemon.CpuSeconds() + fetch.cpu_seconds) / profile.total();
}

double CostOfPySpy(pid_t target) {
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  if (runtimes == nullptr || *runtimes == '\0') throw std::runtime_error("py-spy needs micromamba");
  const Scratch scratch;
  const std::string output = scratch.PathOf("stacks");
  const Outcome run = RunToEnd({std::string(runtimes) + "/py-spy/bin/py-spy", "record",
                                "--rate=1000", "--format=raw", "--duration=3", "--output=" + output,
                                "--pid=" + std::to_string(target)});
  if (run.status != 0) throw std::runtime_error("py-spy failed: " + run.err);
  return 1e6 * run.cpu_seconds / Folded(ReadFile(output).value()).total();
}

bool MeasureCost() {
  const Subprocess python({kPython, "tests/bench/debug_info/workload.py", "inf"});
  python.Await("ready");
  python.Tell();
  Readings profd;
  Readings py_spy;
  for (int round = 0; round < kRounds; ++round) {
    profd.Add(CostOfProfd(python.pid()));
    py_spy.Add(CostOfPySpy(python.pid()));
  }
  const double times = py_spy.Median() / profd.Median();
  std::printf("CPU per sample on Python: profd %s, py-spy %s: 1/%.0f\n",
              profd.Describe(" us").c_str(), py_spy.Describe(" us", 0).c_str(), times);
  return times >= kTimesCheaper;
}

// Laps with and without profd alternate, so that a noisy host affects both alike.
bool MeasureSlowdown(const char* name, const Argv& command) {
  const Subprocess program(command);
  int laps = 0;
  const auto lap = [&] {
    program.Tell();
    return std::stod(program.Await("lap " + std::to_string(laps++) + ": "));
  };
  // A compiler needs these to finish.
  while (laps < 15) lap();
  Readings slowdown;
  for (double before = lap(); laps < 2 * kLaps + 16;) {
    double sampled = 0;
    {
      const DaemonRun daemon(program.pid());
      sampled = lap();
    }
    const double after = lap();
    slowdown.Add(100 * (2 * sampled / (std::exchange(before, after) + after) - 1));
  }
  std::printf("%s is slowed by %s\n", name, slowdown.Describe("%").c_str());
  return slowdown.Median() <= kMaxSlowdownPercent;
}

bool Measure() {
  const bool is_cheap = MeasureCost();
  const bool spares_python = MeasureSlowdown("Python", {kPython, "tests/bench/runtimes/laps.py"});
  const bool spares_java = MeasureSlowdown("Java", {"java", "tests/bench/runtimes/Laps.java"});
  return is_cheap && spares_python && spares_java;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Measure); }
