#pragma once

#include <cstdint>

#include "base/clock.h"

namespace profd {

// How much of each of a thread's waits the looks at it may miss. On the thread's own CPU, the
// interrupt that wakes profd also ends a sleep that is within its timer's slack. On another, it
// does not. So this measures it: the looks should find the thread blocked for as much of the time
// as the scheduler's counts say.
class BlindTime {
 public:
  // The default slack of 50 us, and the moment that it takes to read a thread.
  static constexpr Duration kMost = std::chrono::microseconds(60);

  // `weight` is the time that the look stands for.
  void AddLook(Duration weight, bool is_blocked);

  // Ends a stretch of looks, in which there were `unmet` waits that none of them met. Returns an
  // upper bound for the time that they missed.
  Duration Close(Duration elapsed, Duration blocked, uint64_t unmet);

 private:
  // Of the open stretch, in nanoseconds.
  double weights_ = 0;
  double blocked_weights_ = 0;
  double squared_weights_ = 0;
  // Of the recent stretches that had unmet waits.
  double missed_ = 0;
  double variance_ = 0;
  double waits_ = 0;
};

}  // namespace profd
