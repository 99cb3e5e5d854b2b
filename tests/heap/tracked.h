#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "collector/heap/heap_tracker.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

inline constexpr char kTarget[] = "tests/heap/target";
inline constexpr char kJemalloc[] = "LD_PRELOAD=libjemalloc.so.2";
inline constexpr char kTcmalloc[] = "LD_PRELOAD=libtcmalloc_minimal.so.4";

// One of the builds of target_main.cc, once it is ready.
class HeapTarget : public Subprocess {
 public:
  explicit HeapTarget(const Argv& argv = {kTarget}, const SpawnOptions& options = {});

  void Send(const std::string& command);
  bool IsDone() const;
  // Throws if the program dies of it.
  void Run(const std::string& command);

  // The instructions of the functions that get hooked, as they are now.
  std::string Code() const;

 private:
  int commands_ = 0;
};

// Adds up a tracker's events, and throws if they break HeapSink's promises.
class Ledger : public HeapSink {
 public:
  struct Sum {
    double bytes = 0;
    double objects = 0;
    double variance = 0;
  };

  void OnAllocation(const HeapAllocation& allocation) override;
  void OnFree(MonoTime time, VirtualAddress address) override;

  // Of the blocks of one size, or of all.
  Sum Total(std::optional<uint64_t> size = {}) const;
  Sum Live(std::optional<uint64_t> size = {}) const;

  // The last sample of each size. Its stack is a copy.
  const HeapAllocation& Last(uint64_t size) const { return last_.at(size).allocation; }
  const std::set<pid_t>& ThreadsOf(uint64_t size) const { return last_.at(size).threads; }

 private:
  struct Example {
    HeapAllocation allocation;
    std::vector<uint8_t> stack;
    std::set<pid_t> threads;
  };

  void Advance(MonoTime time);

  MonoTime time_;
  std::map<uint64_t, Sum> total_;
  std::map<uint64_t, Example> last_;
  std::unordered_map<VirtualAddress, std::pair<uint64_t, Sum>> live_;
};

// A tracker and what it has reported.
struct Tracked : Ledger {
  // Waits for the hooks. Throws if it is refused.
  explicit Tracked(pid_t pid, const HeapOptions& options = {.interval = 1});
  explicit Tracked(absl::StatusOr<std::unique_ptr<HeapTracker>> started);

  void Drain() { tracker->Drain(Now(), *this); }
  // Drains while the target runs the command, and afterwards.
  void Run(HeapTarget& target, const std::string& command);
  void Await(HeapStatus::Phase phase);

  std::unique_ptr<HeapTracker> tracker;
};

// Why the process cannot be tracked, or cannot be yet, or "tracked".
std::string RefusalOf(pid_t pid, const HeapOptions& options = {});

}  // namespace profd::testing
