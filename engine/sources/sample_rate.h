#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace profd {

// Notices a flood of samples. The kernel holds each thread to a rate, but not many threads
// together.
class SampleRate {
 public:
  // What the clock takes from each CPU by default. A flood has four times as many.
  static constexpr uint64_t kUsualPerSecond = 1000;

  explicit SampleRate(size_t cpus) : usual_(kUsualPerSecond * cpus) {}

  // The sample stands for `count` events.
  void Add(MonoTime time, uint64_t count) {
    if (time - since_ > kWindow) {
      since_ = time;
      samples_ = events_ = 0;
    }
    events_ += count;
    if (++samples_ <= usual_) return;
    const std::chrono::duration<double> elapsed = std::max(time - since_, Duration(1));
    const double period =
        static_cast<double>(events_) / static_cast<double>(usual_) / elapsed.count();
    needed_period_ = std::max(needed_period_, static_cast<uint64_t>(period));
    since_ = {};
  }

  // After a flood, the number of events between samples that gives the usual rate. Otherwise 0.
  uint64_t TakeNeededPeriod() { return std::exchange(needed_period_, 0); }

 private:
  static constexpr auto kWindow = std::chrono::milliseconds(250);

  uint64_t usual_;
  MonoTime since_;
  uint64_t samples_ = 0;
  uint64_t events_ = 0;
  uint64_t needed_period_ = 0;
};

}  // namespace profd
