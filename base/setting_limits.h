#pragma once

#include <chrono>
#include <cstdint>

#include "base/clock.h"
#include "base/status.h"

namespace profd {

// The ranges of the settings that both profd and `profctl set` take.

inline absl::Status CheckPeriod(Duration period) {
  if (period >= std::chrono::microseconds(50) && period <= std::chrono::seconds(10)) return {};
  return absl::InvalidArgumentError("the period must be between 50us and 10s");
}

inline absl::Status CheckDepth(int64_t depth) {
  if (depth >= 1 && depth <= 8192) return {};
  return absl::InvalidArgumentError("the depth must be between 1 and 8192 frames");
}

inline absl::Status CheckAllocInterval(uint64_t bytes) {
  if (bytes >= 1 && bytes <= uint64_t{1} << 30) return {};
  return absl::InvalidArgumentError("the interval must be between 1 (every allocation) and 1G");
}

}  // namespace profd
