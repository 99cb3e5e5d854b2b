#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <string>

namespace profd::testing {

// The time that has been taken from the threads of all CPUs since it was made, for an allowance.
class StealMeter {
 public:
  // Of all time, the part that a hypervisor took.
  double StolenPart() const {
    const Ticks ticks = Elapsed();
    return ticks[kSteal] / std::max(std::accumulate(ticks.begin(), ticks.end(), 0.0), 1.0);
  }

  // That time, and the time in interrupts.
  double TakenMs() const {
    const Ticks ticks = Elapsed();
    return 1000 * (ticks[kIrq] + ticks[kSoftIrq] + ticks[kSteal]) / sysconf(_SC_CLK_TCK);
  }

 private:
  // The first figures of /proc/stat.
  using Ticks = std::array<double, 8>;
  static constexpr size_t kIrq = 5;
  static constexpr size_t kSoftIrq = 6;
  static constexpr size_t kSteal = 7;

  static Ticks Read() {
    std::ifstream stat("/proc/stat");
    std::string label;
    stat >> label;
    Ticks ticks{};
    for (double& figure : ticks) stat >> figure;
    return ticks;
  }

  Ticks Elapsed() const {
    Ticks ticks = Read();
    for (size_t i = 0; i < ticks.size(); ++i) ticks[i] -= start_[i];
    return ticks;
  }

  Ticks start_ = Read();
};

}  // namespace profd::testing
