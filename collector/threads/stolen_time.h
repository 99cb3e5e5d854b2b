#pragma once

#include <string_view>

#include "base/clock.h"

namespace profd {

// The time of all CPUs since the boot, as in the first line of /proc/stat.
struct HostTimes {
  // Zero if they cannot be read.
  static HostTimes Read();
  static HostTimes Parse(std::string_view stat);

  // What a hypervisor took since `before` from a thread that ran for so long, if it took from all
  // threads alike. The scheduler counts that time neither as running nor as runnable.
  Duration StolenFrom(Duration running, const HostTimes& before) const;

  Duration busy{};
  Duration stolen{};
};

}  // namespace profd
