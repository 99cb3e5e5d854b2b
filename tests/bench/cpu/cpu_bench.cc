// Compares profd with perf on one compile by Debian's cc1plus, from attach to named stacks. Each
// tool's CPU time is divided by the samples that it delivers. Fails if profd misses its target.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

constexpr double kTargetRatio = 12;
constexpr int kRounds = 3;

struct Cost {
  double sampling_seconds = 0;
  double naming_seconds = 0;
  uint64_t samples = 0;
  uint64_t lost = 0;

  double micros_per_sample() const { return (sampling_seconds + naming_seconds) * 1e6 / samples; }
};

SpawnOptions Offline() { return {.environment = {"DEBUGINFOD_URLS="}}; }

// It waits for a line, so that each tool sees the whole compile.
Argv Compile() {
  return {"sh", "-c", "echo ready; read go; exec g++ -std=c++20 -O2 -DLARGER -S -o /dev/null $0",
          "tests/programs/large_compile.cc"};
}

// So that neither tool pays for a file system.
Argv Discarding(const Argv& command) {
  return Argv{"sh", "-c", "exec \"$@\" > /dev/null", "sh"} + command;
}

Outcome Succeeded(Outcome outcome) {
  if (outcome.status != 0) throw std::runtime_error("a command failed: " + outcome.err);
  return outcome;
}

uint64_t NumberAfter(const std::string& text, const std::string& key) {
  const size_t at = text.find(key);
  if (at == std::string::npos) throw std::runtime_error("no " + key + " in " + text);
  return std::stoull(text.substr(text.find_first_of("0123456789", at)));
}

uint64_t Occurrences(const std::string& text, const std::string& word) {
  uint64_t count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

Cost MeasureProfd() {
  const Scratch scratch;
  const Argv socket = {"--socket", scratch.PathOf("profd.sock")};
  Subprocess compiler(Compile());
  compiler.Await("ready");
  Subprocess daemon(Argv{"daemon/profd", "--pid", std::to_string(compiler.pid())} + socket,
                    Offline());
  daemon.Await("profd: ready");
  compiler.Tell();
  Succeeded(compiler.Wait());

  Cost cost{.sampling_seconds = CpuSecondsOf(daemon.pid())};
  const Outcome fetch =
      Succeeded(RunToEnd(Discarding(Argv{"cli/profctl", "fetch", "--format=folded"} + socket)));
  const std::string status = OutputOf(Argv{"cli/profctl", "status", "--json"} + socket);
  cost.samples = NumberAfter(status, "samples_stored");
  cost.lost = NumberAfter(status, "ring_full");
  daemon.Signal(SIGTERM);
  cost.naming_seconds = fetch.cpu_seconds + daemon.Wait().cpu_seconds - cost.sampling_seconds;
  return cost;
}

Cost MeasurePerf() {
  const Scratch scratch;
  const std::string data = scratch.PathOf("perf.data");
  Subprocess compiler(Compile());
  compiler.Await("ready");
  // The ping is answered once the events are on.
  Subprocess record({"perf", "record", "--event=cpu-clock", "--count=1000000",
                     "--call-graph=dwarf,32768", "--no-buildid-cache", "--control=fd:0,1",
                     "--output", data, "--pid", std::to_string(compiler.pid())},
                    Offline());
  record.Tell("ping");
  record.Await("ack");
  compiler.Tell();
  Succeeded(compiler.Wait());
  record.Signal(SIGINT);

  Cost cost{.sampling_seconds = record.Wait().cpu_seconds};
  const Outcome script = Succeeded(
      RunToEnd(Discarding({"perf", "script", "--no-inline", "--input", data}), Offline()));
  cost.naming_seconds = script.cpu_seconds;
  cost.samples = Occurrences(
      OutputOf({"perf", "script", "--fields=event", "--hide-call-graph", "--input", data}),
      "cpu-clock");
  return cost;
}

// Prints the median round, and returns it.
Cost Report(const char* tool, std::vector<Cost> rounds) {
  std::ranges::sort(rounds, {}, &Cost::micros_per_sample);
  const Cost& median = rounds[rounds.size() / 2];
  std::printf("%-6s %8lu %12.3f %10.3f %12.1f  (%.1f to %.1f)\n", tool, median.samples,
              median.sampling_seconds, median.naming_seconds, median.micros_per_sample(),
              rounds.front().micros_per_sample(), rounds.back().micros_per_sample());
  return median;
}

bool Compare() {
  std::vector<Cost> profd;
  std::vector<Cost> perf;
  uint64_t lost = 0;
  for (int round = 0; round < kRounds; ++round) {
    lost += profd.emplace_back(MeasureProfd()).lost;
    perf.push_back(MeasurePerf());
  }
  std::printf("cc1plus at 1 kHz, median of %d interleaved rounds\n", kRounds);
  std::printf("%-6s %8s %12s %10s %12s\n", "", "samples", "sampling (s)", "naming (s)",
              "us / sample");
  const double ours = Report("profd", profd).micros_per_sample();
  const double ratio = Report("perf", perf).micros_per_sample() / ours;
  const bool met = ratio >= kTargetRatio && lost == 0;
  std::printf(
      "profd takes 1/%.1f of perf's CPU, and lost %lu samples. The target is 1/%.0f and 0: %s.\n",
      ratio, lost, kTargetRatio, met ? "met" : "MISSED");
  return met;
}

}  // namespace
}  // namespace profd::testing

int main() {
  try {
    return profd::testing::Compare() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
