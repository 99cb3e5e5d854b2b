// What heap tracking costs its target: beside heaptrack on a malloc and free pair, and on Redis.
// Exits with 1 if a target is missed.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "collector/heap/heap_tracker.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

constexpr char kPairs[] = "tests/bench/heap/pairs";

// Tracks a process for as long as it exists, and drains as the daemon does.
class Tracking final : HeapSink {
 public:
  explicit Tracking(pid_t pid) : tracker_(HeapTracker::Start(pid, {}).value()) {}
  ~Tracking() override {
    drainer_ = {};
    const HeapCounters counters = tracker_->status().counters;
    if (counters.samples == 0 || counters.dropped != 0) std::puts("(a run lost its samples)");
  }

 private:
  void OnAllocation(const HeapAllocation& /*allocation*/) override {}
  void OnFree(MonoTime /*time*/, VirtualAddress /*address*/) override {}

  std::unique_ptr<HeapTracker> tracker_;
  std::jthread drainer_{[this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      tracker_->Drain(Now(), *this);
    }
  }};
};

class PairTimer {
 public:
  explicit PairTimer(const Argv& argv) : process_(argv) { process_.Await("ready"); }

  pid_t pid() const { return process_.pid(); }

  double Time(int threads) {
    process_.Tell(std::to_string(threads));
    return std::stod(process_.Await("round " + std::to_string(round_++) + ": "));
  }

 private:
  Subprocess process_;
  int round_ = 0;
};

bool ComparePairs(int threads) {
  const Scratch scratch;
  PairTimer ours({kPairs});
  PairTimer theirs({"heaptrack", "-o", scratch.PathOf("heaptrack"), kPairs});
  double plain = 1e9;
  double at_first = 1e9;
  double tracked = 1e9;
  double heaptrack = 1e9;
  for (int round = 0; round < 9; ++round) {
    plain = std::min(plain, ours.Time(threads));
    if (round % 3 == 0) heaptrack = std::min(heaptrack, theirs.Time(threads));
    const Tracking tracking(ours.pid());
    // Its first thousand samples are not thinned.
    at_first = std::min(at_first, ours.Time(threads));
    ours.Time(threads);
    tracked = std::min(tracked, ours.Time(threads));
  }
  const double added = tracked - plain;
  if (added <= 0)
    throw std::runtime_error("tracking seemed free: the machine is too noisy to tell");
  std::printf(
      "malloc and free, %d thread(s): %.1f ns. profd adds %.1f ns, 1/%.0f of "
      "heaptrack's %.0f ns (target 1/15), and %.1f ns just after the start\n",
      threads, plain, added, (heaptrack - plain) / added, heaptrack - plain, at_first - plain);
  return 15 * added <= heaptrack - plain;
}

// Short runs in pairs, in alternating order, so that a noisy host affects both alike.
bool CompareRedis(int pipeline, bool has_target) {
  const Scratch scratch;
  const std::string socket = scratch.PathOf("redis.sock");
  const Subprocess server({"redis-server", "--port", "0", "--unixsocket", socket, "--save", ""});
  server.Await("to accept connections");
  struct Cost {
    double seconds;
    double cpu_seconds;
  };
  const auto run = [&](bool tracked) {
    std::optional<Tracking> tracking;
    if (tracked) tracking.emplace(server.pid());
    const MonoTime start = Now();
    const double cpu = CpuSecondsOf(server.pid());
    OutputOf({"redis-benchmark", "-s", socket, "-q", "-t", "set,get", "-r", "10000", "-d", "64",
              "-P", std::to_string(pipeline), "-n", pipeline == 1 ? "30000" : "200000"});
    return Cost{std::chrono::duration<double>(Now() - start).count(),
                CpuSecondsOf(server.pid()) - cpu};
  };
  Readings losses;
  Readings extra_cpu;
  for (int round = 0; round < 61; ++round) {
    const Cost first = run(round % 2 == 0);
    const Cost second = run(round % 2 != 0);
    const auto [tracked, plain] =
        round % 2 == 0 ? std::pair(first, second) : std::pair(second, first);
    losses.Add(100 * (1 - plain.seconds / tracked.seconds));
    extra_cpu.Add(100 * (tracked.cpu_seconds / plain.cpu_seconds - 1));
  }
  std::printf("Redis, pipeline %d: loses %.1f%% of its throughput%s, and uses %.1f%% more CPU\n",
              pipeline, losses.Median(), has_target ? " (target 2%)" : "", extra_cpu.Median());
  return !has_target || losses.Median() <= 2;
}

// `only` is "pairs" or "redis", or else both are run.
bool Run(const std::string& only) {
  int missed = 0;
  if (only != "redis") missed += !ComparePairs(1) + !ComparePairs(2);
  if (only != "pairs") missed += !CompareRedis(1, true) + !CompareRedis(16, false);
  return missed == 0;
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  return profd::testing::ExitStatusOf([&] { return profd::testing::Run(argc > 1 ? argv[1] : ""); });
}
