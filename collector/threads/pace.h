#pragma once

#include <algorithm>
#include <random>

#include "base/clock.h"

namespace profd {

// Schedules a recurring poll so that it takes a bounded share of a core, however large the target.
// The gaps are random, so that the poll cannot fall into step with what it observes.
class Pace {
 public:
  // The poll takes at most one part in `parts` of the time.
  explicit Pace(int parts, const Clock& clock = SystemClock()) : clock_(clock), parts_(parts) {}

  MonoTime next() const { return next_; }
  bool due() const { return clock_.Now() >= next_; }

  // Runs `poll`, and sets the next time: on average at least `interval` after the last.
  template <typename Poll>
  void Run(Duration interval, Poll poll) {
    const MonoTime start = clock_.Now();
    const Duration before = clock_.ThreadCpuTime();
    poll();
    // Smoothed, so that the gap after a poll says little of what that poll saw.
    cost_ += (clock_.ThreadCpuTime() - before - cost_) / 8;
    const Duration mean = std::max(interval, cost_ * parts_);
    // What made this poll late may be the target, so the delay must not shift the later ones.
    if (next_ > start || start - next_ > kMaxMissed * mean) next_ = start;
    do {
      next_ +=
          mean / 2 + Duration(std::uniform_int_distribution<int64_t>(1, mean.count() + 1)(random_));
    } while (next_ <= start);
  }

 private:
  static constexpr int kMaxMissed = 16;

  const Clock& clock_;
  int parts_;
  Duration cost_{};
  MonoTime next_;
  std::minstd_rand random_{static_cast<uint32_t>(ToNanos(clock_.Now()))};
};

}  // namespace profd
