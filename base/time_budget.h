#pragma once

#include <algorithm>
#include <atomic>

#include "base/clock.h"

namespace profd {

// Holds recurring work to a part of one thread's time. Work is paid for afterwards, by leaving
// enough time idle. Thread-safe.
class TimeBudget {
 public:
  struct Terms {
    // The part of the time that the work may take.
    double rate = 1;
    // For how long unused time is saved up.
    Duration savings{};
  };

  // For work that has just ended.
  void Charge(Duration cost, MonoTime now, Terms terms) {
    const auto price = std::chrono::duration_cast<Duration>(cost / terms.rate);
    const MonoTime earliest = now - cost - terms.savings;
    MonoTime before = paid_until();
    while (!paid_until_.compare_exchange_weak(before, std::max(before, earliest) + price,
                                              std::memory_order_relaxed)) {
    }
  }

  // More work is within the budget from this time on.
  MonoTime paid_until() const { return paid_until_.load(std::memory_order_relaxed); }
  void TakeOverDebt(const TimeBudget& other) { paid_until_ = other.paid_until(); }

 private:
  std::atomic<MonoTime> paid_until_{};
};

}  // namespace profd
