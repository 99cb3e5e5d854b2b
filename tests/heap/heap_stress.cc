// Attaches to busy processes, and kills profd at random instants. Exits with 0 if every target kept
// making progress with right results and no EINTR, and can still be tracked exactly.
//
// usage: heap_stress [ATTACHES [KILLS]]    1000 of each by default

#include <csignal>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <thread>

#include "tests/heap/tracked.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

void Require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error(what);
}

// Two threads allocate and load libraries, and three wait with timeouts.
class BusyTarget {
 public:
  explicit BusyTarget(int kind)
      : target_({kTarget, "load 2 1", "waits"}, {.environment = {kAllocators[kind % 3]}}),
        original_code_(target_.Code()) {}

  pid_t pid() const { return target_.pid(); }
  bool IsHooked() const { return target_.Code() != original_code_; }

  // Blocks of this size are as good as always sampled.
  void TrackBriefly() {
    Tracked tracked(pid(), {.interval = 64 << 10});
    tracked.Await(HeapStatus::Phase::kTracking);
    tracked.Run(target_, "pile 3 9000000 1");
    Require(tracked.Total(9'000'000).objects == 3, "a block was missed or counted twice");
    Require(tracked.Live(9'000'000).objects == 0, "a freed block is live");
    Require(tracked.tracker->status().counters.malformed == 0, "a record is malformed");
  }

  void Check() {
    TrackBriefly();
    Require(!IsHooked(), "the code was not restored");
    target_.Run("progress");
  }

 private:
  static constexpr const char* kAllocators[] = {"LD_PRELOAD=", kJemalloc, kTcmalloc};

  HeapTarget target_;
  const std::string original_code_;
};

// A process starts the agent only once, so the targets are replaced often.
constexpr int kRoundsPerTarget = 10;

void AttachRepeatedly(int attaches) {
  for (int done = 0; done < attaches; done += kRoundsPerTarget) {
    BusyTarget target(done / kRoundsPerTarget);
    for (int round = 1; round < kRoundsPerTarget; ++round) target.TrackBriefly();
    target.Check();
  }
  std::printf("%d attaches under load did no harm\n", attaches);
}

void KillRepeatedly(int kills) {
  const Scratch scratch;
  const auto start_profd = [&](const BusyTarget& target) {
    return Subprocess({"daemon/profd", "--socket", scratch.PathOf("profd.sock"), "--native-alloc",
                       "--pid", std::to_string(target.pid())});
  };
  std::mt19937_64 random(std::random_device{}());
  int left_hooked = 0;
  // It follows the time that profd takes to place its hooks, so that the kills fall around that.
  Duration delay = std::chrono::milliseconds(30);
  for (int done = 0; done < kills; done += kRoundsPerTarget) {
    BusyTarget target(done / kRoundsPerTarget);
    for (int round = 0; round < kRoundsPerTarget; ++round) {
      const bool was_hooked = target.IsHooked();
      Subprocess profd = start_profd(target);
      std::this_thread::sleep_for(delay * std::uniform_real_distribution(0.5, 1.5)(random));
      // Some die while they take the hooks out.
      if (round % 5 == 4) {
        profd.Signal(SIGTERM);
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 5000));
      }
      profd.Signal(SIGKILL);
      const Outcome outcome = profd.Wait();
      Require(outcome.status == 0 || outcome.status > 128, "profd failed: " + outcome.err);
      const bool hooked = target.IsHooked();
      left_hooked += hooked;
      if (!was_hooked && round % 5 != 4) delay = hooked ? delay * 4 / 5 : delay * 5 / 4;
      if (round % 2 == 1) target.TrackBriefly();
    }
    target.Check();
  }
  Require(kills == 0 || left_hooked > 0, "no profd got as far as its hooks");
  std::printf("%d kills of profd did no harm; %d left hooks in place\n", kills, left_hooked);
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  const auto count = [&](int index) { return index < argc ? std::stoi(argv[index]) : 1000; };
  try {
    profd::testing::AttachRepeatedly(count(1));
    profd::testing::KillRepeatedly(count(2));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "heap_stress: %s\n", error.what());
    return 1;
  }
  return 0;
}
