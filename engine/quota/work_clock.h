#pragma once

#include "base/clock.h"
#include "base/io/io_deadline.h"

namespace profd {

// Measures the work of one thread, with few system calls.
class WorkClock {
 public:
  struct Spent {
    Duration worked{};
    Duration elapsed{};
  };

  explicit WorkClock(const Clock& clock) : clock_(clock) {}

  MonoTime Now() const { return clock_.Now(); }
  // How long the thread has worked, up to `now`. Time in which it slept or waited for a CPU is left
  // out.
  Duration TimeWorked(MonoTime now);

  // What some work is to be charged. Where the thread has lately had a third of a CPU, all its work
  // costs three times as much, whichever piece happened to wait. But work that has called on a
  // helper thread has caused its own waits, and pays for those.
  Duration CostOf(Spent spent, const IoDeadline& deadline);

  // The sum of all that has been given to CostOf, so that nested work can be left out.
  Spent charged() const { return charged_; }

 private:
  static constexpr Duration kRecentWork = std::chrono::milliseconds(40);

  const Clock& clock_;
  MonoTime read_at_;
  Duration worked_{};
  // What the thread's CPU time should be by now.
  Duration cpu_{};
  Spent charged_;
  // This fades. A thread starts as if it had had a CPU to itself.
  Spent recent_{kRecentWork / 4, kRecentWork / 4};
};

}  // namespace profd
