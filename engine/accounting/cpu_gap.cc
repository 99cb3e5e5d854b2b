#include "engine/accounting/cpu_gap.h"

#include <algorithm>
#include <cmath>

namespace profd {
namespace {

// Among hundreds of processes, one would often be off by three.
constexpr double kStandardErrorsOfOne = 4;
constexpr double kStandardErrorsOfAll = 3;
// Samples also fall in interrupts, which the scheduler may leave out.
constexpr int kUsualExcessPercent = 2;

bool IsBeyond(double standard_errors, const CpuTally& tally, const GapRules& rules) {
  const auto error = std::chrono::round<Duration>(
      std::chrono::duration<double>(standard_errors * std::sqrt(std::max(tally.variance, 0.0))));
  if (tally.gap() >= Duration())
    return tally.gap() > (rules.had_losses ? Duration() : error) + kSchedulerLag;
  // A small count has a long upper tail.
  return -tally.gap() - tally.uncounted >
         error + kSchedulerLag + 3 * rules.period + tally.scheduled / 100 * kUsualExcessPercent;
}

}  // namespace

bool IsRealGap(const CpuTally& tally, const GapRules& rules) {
  return IsBeyond(kStandardErrorsOfOne, tally, rules);
}

std::vector<Duration> RealGaps(std::span<const CpuLedger::Window> processes,
                               const GapRules& rules) {
  std::vector<Duration> gaps(processes.size());
  std::vector<size_t> doubtful;
  CpuLedger::Window rest;
  Duration all_sampled{};
  for (size_t i = 0; i < processes.size(); ++i) {
    const auto& [measured, estimated] = processes[i];
    all_sampled += measured.sampled;
    // With losses there is no margin, and the errors of many processes must be left to cancel.
    if (IsRealGap(measured, {.period = rules.period})) {
      if ((measured.gap() > Duration()) == (estimated.gap() > Duration()))
        gaps[i] = estimated.gap();
      continue;
    }
    doubtful.push_back(i);
    rest.measured += measured;
    rest.estimated += estimated;
  }
  // An empty profile must not pass for one of idle processes.
  const bool has_no_samples = all_sampled == Duration() && rest.measured.scheduled >= rules.period;
  const bool is_shortfall = rest.measured.gap() > Duration();
  if (!(has_no_samples || IsBeyond(kStandardErrorsOfAll, rest.measured, rules)) ||
      is_shortfall != (rest.estimated.gap() > Duration())) {
    return gaps;
  }
  // It is shared among those whose own gap goes the same way.
  std::erase_if(doubtful, [&](size_t i) {
    const Duration gap = processes[i].estimated.gap();
    return is_shortfall ? gap <= Duration() : gap >= Duration();
  });
  std::chrono::duration<double> sum{};
  for (const size_t i : doubtful) sum += processes[i].estimated.gap();
  for (const size_t i : doubtful) {
    gaps[i] =
        std::chrono::round<Duration>(rest.estimated.gap() * (processes[i].estimated.gap() / sum));
  }
  return gaps;
}

}  // namespace profd
