#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <random>
#include <vector>

#include "collector/events.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Samples the calls that a process makes to a few addresses, with hardware breakpoints. They change
// nothing in the process, and go when profd does.
//
// A hit costs microseconds, a thousand times what it may interrupt. So they are armed at random
// times for a few hits each, after which the kernel itself disarms them: the cost has a bound even
// if profd is stopped. Owned by the ingest thread.
class BreakpointBursts {
 public:
  static constexpr size_t kMaxAddresses = 4;

  // `calls` is how many the hit stands for. The breakpoints slow a burst down, so for calls that
  // follow each other faster than a hit takes, it is too low.
  using Visitor = absl::FunctionRef<void(const SampleEvent& hit, double calls)>;

  // The most often hit address should come last.
  static absl::StatusOr<std::unique_ptr<BreakpointBursts>> Start(
      const ProcDir& process, std::vector<VirtualAddress> addresses);
  ~BreakpointBursts();

  // If it is time: delivers the last burst's hits, and starts the next. To be called often.
  void Poll(const ProcDir& process, Visitor visit);
  // Delivers the last hits.
  void Finish(Visitor visit);

  // As measured on profd itself.
  Duration hit_cost() const { return hit_cost_; }
  // Why the last thread that had to be left out was.
  const absl::Status& refusal() const { return refusal_; }

 private:
  class Thread;

  BreakpointBursts(std::vector<VirtualAddress> addresses, Duration hit_cost);
  void FollowThreads(const ProcDir& process);

  const std::vector<VirtualAddress> addresses_;
  const Duration hit_cost_;
  // For each thread, shared equally between the addresses.
  int hits_per_burst_;
  absl::btree_map<pid_t, std::unique_ptr<Thread>> threads_;
  absl::Status refusal_;
  MonoTime next_burst_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace profd
