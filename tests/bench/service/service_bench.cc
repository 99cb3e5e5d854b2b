// What the service costs with 200 mostly idle targets and 2 busy ones, and whether its memory stays
// flat once the buffer is full.
//
// usage: service_bench [BUFFER]    by default 12M, which the first hour fills

#include <cstdio>
#include <list>
#include <thread>

#include "collector/proc/proc_dir.h"
#include "tests/bench/support/exit_status.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

using std::chrono::seconds;

constexpr int kIdleTargets = 200;
constexpr double kMaxCores = 0.01;
constexpr double kMaxMegabytes = 200;
// Two busy threads for an hour, at the service's period.
constexpr uint64_t kSamplesPerHour = 2 * 100 * 3600;
// What the allocator may move by.
constexpr double kFlatMegabytes = 2;

// Deep and varied stacks, from an interpreter.
constexpr const char* kBusy = R"(
import json, re, zlib
data = [{"id": i, "name": str(i) * 9} for i in range(300)]
while True:
    text = json.dumps(sorted(json.loads(json.dumps(data)), key=repr))
    zlib.compress(re.sub("[0-9]+", "n", text).encode()))";
// Wakes once a second.
constexpr const char* kIdle = "while :; do read -r -t 1; done";

class Bench {
 public:
  explicit Bench(const std::string& buffer) {
    const std::string name = "b" + std::to_string(getpid());
    const std::string idle = scratch_.Copy("/bin/bash", name + "_idle");
    const std::string busy = scratch_.Copy("/usr/bin/python3", name + "_busy");
    for (int i = 0; i < kIdleTargets; ++i) targets_.emplace_back(Argv{idle, "-c", kIdle});
    for (int i = 0; i < 2; ++i) targets_.emplace_back(Argv{busy, "-c", kBusy});
    daemon_.emplace(Argv{"daemon/profd", "--service", "--buffer", buffer, "--socket", socket_,
                         "--name", "^" + name + "_"});
    std::printf("profd: ready%s\n", daemon_->Await("profd: ready").c_str());
  }

  double Cores(seconds time) const {
    const double before = CpuSecondsOf(daemon_->pid());
    std::this_thread::sleep_for(time);
    return (CpuSecondsOf(daemon_->pid()) - before) / static_cast<double>(time.count());
  }

  double Megabytes() const {
    return static_cast<double>(ProcDir::Open(daemon_->pid())->Status()->resident_bytes) / 1e6;
  }

  std::string Ctl(const Argv& arguments) const {
    return OutputOf(Argv{"cli/profctl", "--socket", socket_} + arguments);
  }

  uint64_t Figure(const std::string& key) const {
    const std::string status = Ctl({"status", "--json"});
    return std::stoull(status.substr(status.find_first_of("0123456789", status.find(key))));
  }

  void RunAnHour(int hour) const {
    const uint64_t until = Figure("samples_taken") + kSamplesPerHour;
    while (Figure("samples_taken") < until) std::this_thread::sleep_for(seconds(1));
    std::printf("hour %d: %.1f MB resident, %.1f MB of samples, %lu aged out, %lu lost\n", hour,
                Megabytes(), static_cast<double>(Figure("stored_bytes")) / 1e6, Figure("aged_out"),
                Figure("ring_full"));
  }

 private:
  Scratch scratch_;
  const std::string socket_ = scratch_.PathOf("profd.sock");
  std::list<Subprocess> targets_;
  std::optional<Subprocess> daemon_;
};

bool Run(const std::string& buffer) {
  const Bench bench(buffer);
  bench.Cores(seconds(3));
  const double cores = bench.Cores(seconds(30));
  std::printf("%.2f%% of a core (target %.0f%%), %.1f MB resident\n", 100 * cores, 100 * kMaxCores,
              bench.Megabytes());
  bench.Ctl({"set", "--period=100us"});
  // The buffer is bounded, not preallocated, so memory grows until it is full.
  int hour = 0;
  while (bench.Figure("aged_out") == 0) bench.RunAnHour(++hour);
  const double full = bench.Megabytes();
  bench.RunAnHour(++hour);
  const double growth = bench.Megabytes() - full;
  std::printf(
      "an hour with the buffer full adds %.1f MB, to %.1f MB (target: none, and under %.0f)\n",
      growth, full + growth, kMaxMegabytes);
  return cores < kMaxCores && growth < kFlatMegabytes && full + growth < kMaxMegabytes;
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  return profd::testing::ExitStatusOf(
      [&] { return profd::testing::Run(argc > 1 ? argv[1] : "12M"); });
}
