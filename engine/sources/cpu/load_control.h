#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.h"

namespace profd {

// Answers a lasting load: with more threads to unwind and, if rings overflow even so, with a longer
// period. A full ring drops samples in stretches, where a longer period takes fewer of all alike.
class LoadControl {
 public:
  static constexpr int kMaxSlowdown = 64;

  // Totals.
  struct Reading {
    MonoTime time;
    uint64_t taken = 0;
    uint64_t lost = 0;
    Duration walk_time{};
  };

  LoadControl(size_t max_workers, MonoTime now)
      : max_workers_(max_workers), last_{now}, calm_since_(now) {}

  // To be called about once a second.
  void Observe(const Reading& reading);
  void ResetSlowdown() { slowdown_ = 1; }

  size_t workers() const { return workers_; }
  // What to multiply the period by.
  int slowdown() const { return slowdown_; }

 private:
  void FitWorkers(double busy_threads);
  void FitSlowdown(bool is_lossy, MonoTime now);

  const size_t max_workers_;
  Reading last_;
  size_t workers_ = 1;
  int slowdown_ = 1;
  int lossy_readings_ = 0;
  MonoTime calm_since_;
  Duration calm_needed_ = std::chrono::seconds(10);
  bool has_just_sped_up_ = false;
};

}  // namespace profd
