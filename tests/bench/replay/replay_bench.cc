// Records the perf rings of a compile, and replays them through the daemon's own path from ring to
// store, on one thread and on two. Fails unless two take nearly twice the load.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "collector/live_host.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/ring/cpu_rings.h"
#include "collector/proc/cpus.h"
#include "engine/tracking/target_table.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;

constexpr double kTargetRatio = 1.8;
constexpr int kRounds = 21;
// One takes only some 15 ms, which is too short for a new thread to find a CPU of its own.
constexpr int kPassesPerRound = 8;
// More than a CPU's cache holds, so each round finds the stacks in memory, as a daemon does.
constexpr size_t kRingBytes = size_t{256} << 20;
constexpr uint64_t kSamples = 7000;

// Its rings are filled once, and never give their room back.
class Recording final : public Sampler {
 public:
  absl::Status Attach(const Process& process, pid_t /*root*/, bool /*follow_children*/) override {
    ASSIGN_OR_RETURN(const std::vector<int> cpus, OnlineCpus());
    ASSIGN_OR_RETURN(rings_, MapRings(cpus, kRingBytes));
    for (const CpuRing& ring : rings_) {
      events_.push_back(OpenPerfEvent(SamplingAttributes({}, false), process.pid(), ring.cpu));
      if (!ring.Start(events_.back())) return ErrnoError("cannot sample");
    }
    return {};
  }

  uint64_t bytes() const {
    uint64_t sum = 0;
    for (const CpuRing& ring : rings_) sum += HeadOf(ring);
    return sum;
  }

  void Drain(MonoTime until, EventSink& sink) override {
    events_.clear();
    std::vector<perf_event_mmap_page> controls(rings_.size());
    std::deque<PerfRingReader> readers;
    std::vector<PerfRingReader*> all;
    for (size_t i = 0; i < rings_.size(); ++i) {
      controls[i].data_head = HeadOf(rings_[i]);
      const Bytes whole(rings_[i].memory.data(), rings_[i].memory.size());
      all.push_back(&readers.emplace_back(&controls[i], whole.last(RingBytes(rings_[i]))));
    }
    const auto deliver = [&](size_t, const Record& record) {
      if (record.type() == PERF_RECORD_SAMPLE) sink.OnSample(record.ToSample());
    };
    MergeRings(all, until, deliver, [&] { sink.Flush(); });
  }

  void Detach(const ProcessFamily&) override {}
  absl::Status Reconfigure(const SamplerConfig&, std::span<const ProcessFamily>) override {
    return absl::UnimplementedError("it is a recording");
  }
  std::vector<int> WakeDescriptors() const override { return {}; }
  SamplerLosses Losses() override { return {}; }
  SamplerInfo Info() const override { return {}; }

 private:
  static uint64_t HeadOf(const CpuRing& ring) {
    return __atomic_load_n(&reinterpret_cast<perf_event_mmap_page*>(ring.memory.data())->data_head,
                           __ATOMIC_ACQUIRE);
  }

  std::vector<CpuRing> rings_;
  std::vector<ScopedFd> events_;
};

// Each sample's frames, in order.
std::vector<uint64_t> StoredFrames(const Recorder& recorder) {
  std::vector<uint64_t> frames;
  for (const auto& segment : recorder.cpu_log().store.TakeSnapshot({})) {
    for (const StoredSample& sample : segment->samples) {
      for (uint32_t at = sample.stack; at != 0; at = segment->stacks.CallersOf(at))
        frames.push_back(segment->stacks.LeafOf(at).bits());
    }
  }
  return frames;
}

bool Compare() {
  Subprocess driver({"g++", "-std=c++20", "-O2", "-DLARGER", "-S", "-o", "/dev/null",
                     "tests/programs/large_compile.cc"});
  std::vector<pid_t> children;
  WaitUntil("the compiler to start", [&] {
    children = ProcDir::Open(driver.pid())->Children();
    return !children.empty() && CpuSecondsOf(children.front()) > 0.5;
  });
  const ProcDir compiler = ProcDir::Open(children.front()).value();

  Recording recording;
  // No segment of so small a buffer holds a stack from the round before.
  Recorder recorder(LiveHost(), size_t{16} << 20, /*depth=*/512, /*continue_stacks=*/false);
  TargetTable targets(LiveHost(), recording, recorder);
  targets.Add(std::make_shared<const ProcDir>(compiler), /*held=*/false, /*follow_children=*/false)
      .value();
  if (const absl::Status status =
          recording.Attach(compiler, compiler.pid(), /*follow_children=*/false);
      !status.ok())
    throw std::runtime_error(status.ToString());
  WaitUntil("the samples",
            [&] { return recording.bytes() > kSamples * SamplerConfig().stack_copy_bytes; });
  driver.Signal(SIGSTOP);
  kill(compiler.pid(), SIGSTOP);

  // Returns the samples a second.
  const auto replay = [&](size_t workers, int passes = kPassesPerRound) {
    // So that the target stays within its quota.
    std::this_thread::sleep_for(passes * milliseconds(10));
    recorder.SetWorkers(workers);
    const uint64_t before = targets.offered();
    const MonoTime start = Now();
    for (int pass = 0; pass < passes; ++pass) targets.Drain(start);
    return (targets.offered() - before) / std::chrono::duration<double>(Now() - start).count();
  };
  std::array<std::vector<uint64_t>, 2> frames;
  for (const size_t workers : {1, 2}) {
    recorder.Clear(Now());
    replay(workers, 1);
    frames[workers - 1] = StoredFrames(recorder);
  }
  const uint64_t samples = recorder.cpu_log().store.stored();
  std::array<Readings, 2> rates;
  Readings ratios;
  for (int round = 0; round < kRounds; ++round) {
    const double one = replay(1);
    const double two = replay(2);
    rates[0].Add(one);
    rates[1].Add(two);
    ratios.Add(two / one);
  }
  if (targets.quotas().drops().thinned > 0) throw std::runtime_error("samples were thinned");

  std::printf("%lu samples of cc1plus, median of %d interleaved rounds\n", samples, kRounds);
  std::printf("One thread:  %s\n", rates[0].Describe(" a second", 0).c_str());
  std::printf("Two threads: %s\n", rates[1].Describe(" a second", 0).c_str());
  std::printf("Ratio:       %s\n", ratios.Describe("", 2).c_str());
  const bool met = ratios.Median() >= kTargetRatio;
  std::printf("The target is %.1f: %s.\n", kTargetRatio, met ? "met" : "MISSED");
  if (frames[0] != frames[1]) throw std::runtime_error("two threads stored other stacks than one");
  return met;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Compare); }
