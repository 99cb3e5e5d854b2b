// Whether the daemon's CPU time and peak memory grow no faster than a target does: with 10,000
// threads and with 1,000,000 regions of generated code, against a tenth of each. The samples grow
// tenfold too. Fails if either takes more than 12 times as much.
//
// usage: scale_bench [--rounds=N]

#include <array>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"

namespace profd::testing {
namespace {

constexpr double kMaxGrowth = 12;

struct Case {
  const char* name;
  // Without its size.
  Argv program;
  Argv flags;
  uint64_t size;
  bool generates_code = false;
};

struct Costs {
  Readings cpu_seconds;
  Readings megabytes;
};

// Otherwise a daemon that gave up would seem to scale.
void CheckNothingIsMissing(const Case& test, uint64_t size, const DaemonRun& daemon) {
  const v1::GetStatusResponse status = daemon.Status();
  const v1::Target& target = status.targets(0);
  const v1::CodeMap& map = target.has_jitdump() ? target.jitdump() : target.code_map();
  if (test.generates_code && (map.lines() != size || map.dropped_regions() > 0)) {
    throw std::runtime_error("not all of the code was kept: " + map.ShortDebugString());
  }
  if (status.samples_stored() < 9 * SamplesLost(status.losses()) || status.samples_stored() == 0) {
    throw std::runtime_error("samples were lost: " + status.losses().ShortDebugString());
  }
}

void Measure(const Case& test, uint64_t size, Costs& costs) {
  const Scratch scratch;
  Argv command = test.program + Argv{std::to_string(size)};
  command[0] = std::filesystem::absolute(command[0]);
  const Subprocess program(command, {.directory = scratch.path()});
  const PerfMapRemover remover(program.pid());
  program.Await("ready");
  const DaemonRun daemon(program.pid(), test.flags + Argv{"--period=250us"});
  program.Tell();
  program.Await("done");
  RunDiscarding(daemon.Profctl({"fetch", "--format=json"}));
  RunDiscarding(daemon.Profctl({"stacks"}));
  CheckNothingIsMissing(test, size, daemon);
  costs.cpu_seconds.Add(daemon.CpuSeconds());
  costs.megabytes.Add(daemon.PeakMegabytes());
}

bool Compare(const Case& test, int rounds) {
  Costs tenth;
  Costs whole;
  for (int round = 0; round < rounds; ++round) {
    Measure(test, test.size / 10, tenth);
    Measure(test, test.size, whole);
  }
  const double cpu = whole.cpu_seconds.Median() / tenth.cpu_seconds.Median();
  const double memory = whole.megabytes.Median() / tenth.megabytes.Median();
  const bool met = cpu <= kMaxGrowth && memory <= kMaxGrowth;
  std::printf("| %s | %s | %.1f | %s | %.1f | %s |\n", test.name,
              whole.cpu_seconds.Describe(" s", 2).c_str(), cpu,
              whole.megabytes.Describe(" MB", 0).c_str(), memory, met ? "met" : "**missed**");
  return met;
}

bool CompareAll(int rounds) {
  constexpr char kCrowd[] = "tests/bench/scale/crowd";
  constexpr char kMill[] = "tests/bench/support/code_mill";
  const auto cases = std::to_array<Case>({
      {"10,000 threads", {kCrowd}, {"--events=per-cpu"}, 10'000},
      {"10,000 threads, per-thread events", {kCrowd}, {"--events=per-thread"}, 10'000},
      {"1,000,000 regions in a perf map", {kMill, "map"}, {}, 1'000'000, true},
      {"1,000,000 regions in a jitdump", {kMill, "dump"}, {}, 1'000'000, true},
  });
  std::puts("| Target | CPU | Times a tenth's | Peak memory | Times a tenth's | At most 12 |");
  std::puts("|---|---|---|---|---|---|");
  bool met = true;
  for (const Case& test : cases) met &= Compare(test, rounds);
  return met;
}

int ParseRounds(const Argv& flags) {
  constexpr std::string_view kRounds = "--rounds=";
  const std::string flag = flags.empty() ? "--rounds=3" : flags[0];
  const int rounds = flag.starts_with(kRounds) ? std::stoi(flag.substr(kRounds.size())) : 0;
  if (rounds < 1 || flags.size() > 1)
    throw std::invalid_argument("usage: scale_bench [--rounds=N]");
  return rounds;
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  return profd::testing::ExitStatusOf([&] {
    return profd::testing::CompareAll(profd::testing::ParseRounds({argv + 1, argv + argc}));
  });
}
