#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/clock.h"

namespace profd::testing {

// What to measure, and for how long.
struct BenchPlan {
  // Of a workload under one tool. The other measurements scale with it.
  Duration run = std::chrono::seconds(30);
  int rounds = 3;
  // Whether all tools watch one run of a workload, instead of taking turns.
  bool together = false;
  std::vector<std::string> rows = {"cost",  "inlines", "slowdown", "ping-pong", "rate", "attach",
                                   "fetch", "storage", "memory",   "idle",      "heap"};
  std::vector<std::string> workloads = {"cc1plus", "python3", "node", "dart", "redis"};

  bool Wants(const std::string& row) const { return std::ranges::count(rows, row) > 0; }
};

}  // namespace profd::testing
