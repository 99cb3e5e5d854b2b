#include "symbolizer/elf/parsing/parse_budget.h"

#include <utility>

namespace profd {
namespace {

// The CPU clock takes a system call, so it is read once in each tick of a clock that takes none.
Duration RoughCpuTime() {
  thread_local Duration tick{};
  thread_local Duration time{};
  const Duration now = CpuTime(CLOCK_MONOTONIC_COARSE);
  if (std::exchange(tick, now) != now) time = CpuTime();
  return time;
}

}  // namespace

CpuBudget::Scope::Scope(CpuBudget& budget) : budget_(budget) {
  budget.counted_until_ = RoughCpuTime();
}

bool CpuBudget::Check() {
  const Duration now = RoughCpuTime();
  left_ -= now - std::exchange(counted_until_, now);
  return !is_spent();
}

}  // namespace profd
