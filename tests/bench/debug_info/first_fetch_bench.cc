// Compares the CPU time of a first fetch, with inlined functions and lines, with that of
// `perf script --inline`. Each gets 10,000 samples of Debian's Python. Fails if profd misses its
// target.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <stdexcept>

#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/exit_status.h"

namespace profd::testing {
namespace {

constexpr double kTargetRatio = 20;
// Always inlined, so it shows that a tool has found the debug file and used it.
constexpr char kInlinedFunction[] = "Py_DECREF";

struct Cost {
  double cpu_seconds = 0;
  uint64_t samples = 0;

  double micros_per_sample() const { return cpu_seconds * 1e6 / samples; }
};

Argv Workload() { return {"/usr/bin/python3.11", "tests/bench/debug_info/workload.py", "10"}; }

Outcome RunAndExpectInlines(const Argv& command) {
  Outcome outcome = RunToEnd(command, Offline());
  if (outcome.status != 0) throw std::runtime_error(command[0] + " failed: " + outcome.err);
  if (outcome.out.find(kInlinedFunction) == std::string::npos) {
    throw std::runtime_error(command[0] + " shows no inlined functions. Install python3.11-dbg");
  }
  return outcome;
}

Cost MeasureProfd() {
  Subprocess target(Workload());
  target.Await("ready");
  const DaemonRun daemon(target.pid());
  target.Tell();
  target.Wait();

  const double before = daemon.CpuSeconds();
  const Outcome fetch = RunAndExpectInlines(daemon.Profctl({"fetch", "--format=folded"}));
  Cost cost{daemon.CpuSeconds() - before + fetch.cpu_seconds};
  for (size_t end = fetch.out.find('\n'); end != std::string::npos;
       end = fetch.out.find('\n', end + 1)) {
    cost.samples += std::strtoull(&fetch.out[fetch.out.rfind(' ', end)], nullptr, 10);
  }
  return cost;
}

// perf leaves most of the work to addr2line, and does not always wait for it.
double CpuSecondsOfOrphans() {
  double seconds = 0;
  for (rusage usage{}; wait3(nullptr, 0, &usage) > 0;) {
    for (const timeval time : {usage.ru_utime, usage.ru_stime})
      seconds += time.tv_sec + time.tv_usec / 1e6;
  }
  return seconds;
}

Cost MeasurePerf() {
  const Scratch scratch;
  const std::string data = scratch.PathOf("perf.data");
  Subprocess record(Argv{"perf", "record", "--event=cpu-clock", "--freq=1000",
                         "--call-graph=dwarf,32768", "--no-buildid-cache", "--output", data, "--"} +
                        Workload(),
                    Offline());
  record.Await("ready");
  record.Tell();
  record.Wait();

  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Outcome script = RunAndExpectInlines({"perf", "script", "--inline", "--input", data});
  Cost cost{script.cpu_seconds + CpuSecondsOfOrphans()};
  for (size_t at = script.out.find("cpu-clock"); at != std::string::npos;
       at = script.out.find("cpu-clock", at + 1)) {
    ++cost.samples;
  }
  return cost;
}

Cost MedianOfThree(Cost (*measure)()) {
  std::array<Cost, 3> costs;
  for (Cost& cost : costs) cost = measure();
  std::ranges::sort(costs, {}, &Cost::micros_per_sample);
  return costs[1];
}

void Print(const char* name, const Cost& cost) {
  std::printf("%-28s %8lu %9.3f %12.1f\n", name, cost.samples, cost.cpu_seconds,
              cost.micros_per_sample());
}

bool Compare() {
  std::printf("%-28s %8s %9s %12s\n", "First fetch, median of 3", "samples", "CPU (s)",
              "us / sample");
  const Cost profd = MedianOfThree(MeasureProfd);
  Print("profd + profctl fetch", profd);
  const Cost perf = MedianOfThree(MeasurePerf);
  Print("perf script + its addr2line", perf);
  const double ratio = perf.micros_per_sample() / profd.micros_per_sample();
  std::printf("profd takes 1/%.0f of perf's CPU. The target is 1/%.0f: %s.\n", ratio, kTargetRatio,
              ratio > kTargetRatio ? "met" : "MISSED");
  return ratio > kTargetRatio;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Compare); }
