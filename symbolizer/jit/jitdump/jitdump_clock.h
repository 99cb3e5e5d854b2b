#pragma once

#include <optional>

#include "base/clock.h"

namespace profd {

// Puts a jitdump's stamps on CLOCK_MONOTONIC. Runtimes use the monotonic clock, the CPU's cycle
// counter or the wall clock, and the header does not reliably say which. But a record is written
// during its program's life and read soon after, and those clocks' readings lie far apart.
class JitDumpClock {
 public:
  JitDumpClock() : first_(Reading::Take()) {}

  // To be called after bytes were read, and before their stamps are converted. The first call may
  // wait for some milliseconds, to measure the rate of the cycle counter.
  void Synchronize();

  // The latest time, from `earliest` up to the last Synchronize, at which one of the clocks read
  // `stamp`. Empty if there is none.
  std::optional<MonoTime> Convert(uint64_t stamp, MonoTime earliest) const;

 private:
  struct Reading {
    MonoTime time;
    uint64_t cycles = 0;
    Duration wall_offset{};

    static Reading Take();
  };

  const Reading first_;
  Reading last_;
};

}  // namespace profd
