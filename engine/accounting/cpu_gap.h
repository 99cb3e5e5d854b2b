#pragma once

#include <span>
#include <vector>

#include "engine/accounting/cpu_ledger.h"

// Tells a real gap between the scheduler and the samples from sampling error.
namespace profd {

struct GapRules {
  Duration period{};
  // Samples are known to have been lost, so any shortfall is real.
  bool had_losses = false;
};

// For one of many processes.
bool IsRealGap(const CpuTally& tally, const GapRules& rules);

// The real gap of each process in a window: positive for time without samples, negative for an
// excess of samples, and otherwise zero. Those that prove nothing alone are also judged together.
std::vector<Duration> RealGaps(std::span<const CpuLedger::Window> processes, const GapRules& rules);

}  // namespace profd
