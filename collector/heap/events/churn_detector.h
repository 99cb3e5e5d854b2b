#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "agent/heap/layout.h"
#include "base/clock.h"

namespace profd {

// The kernel's copy makes a sample cost microseconds. This finds the call paths on which that buys
// least: those that are sampled thousands of times a second, and free what they allocate. The agent
// then keeps fewer of their samples. Any other path, such as one that leaks, keeps all of its own.
class ChurnDetector {
 public:
  explicit ChurnDetector(agent::ChurningPaths& churning) : churning_(churning) {}

  // `churns` is as in the sample's record.
  void OnAllocation(uint64_t path, bool churns);
  void OnFree(uint64_t path, bool churns);
  // To be called often.
  void Review(MonoTime now);

 private:
  // In samples, with those that were not kept.
  struct Path {
    // Beyond one a millisecond.
    uint64_t total = 0;
    // Since the last review.
    uint64_t allocated = 0;
    uint64_t freed = 0;
  };

  agent::ChurningPaths& churning_;
  absl::flat_hash_map<uint64_t, Path> paths_;
  MonoTime reviewed_at_;
};

}  // namespace profd
