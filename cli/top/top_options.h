#pragma once

#include <cstdint>

#include "base/clock.h"

namespace profd {

// What the rows of `profctl top` are.
enum class TopBy { kFunction, kCode, kVmTag, kUserTag, kThread, kProcess, kClass };

struct TopOptions {
  TopBy by = TopBy::kFunction;
  Duration interval = std::chrono::seconds(1);
  // With any other than 0, it prints this many tables one after another, and ends.
  uint32_t count = 0;
};

}  // namespace profd
