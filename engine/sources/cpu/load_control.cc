#include "engine/sources/cpu/load_control.h"

#include <algorithm>
#include <utility>

namespace profd {
namespace {

// Half of one series' share, so that a worker is added before samples are thinned.
constexpr double kLoadPerWorker = 0.2;
// A single pause of the daemon spoils at most two readings.
constexpr int kLossyReadingsInOverload = 3;
constexpr Duration kLongestCalmNeeded = std::chrono::minutes(10);

}  // namespace

void LoadControl::Observe(const Reading& reading) {
  if (reading.time <= last_.time) return;
  FitWorkers(std::chrono::duration<double>(reading.walk_time - last_.walk_time) /
             (reading.time - last_.time));
  FitSlowdown(100 * (reading.lost - last_.lost) > reading.taken - last_.taken, reading.time);
  last_ = reading;
}

void LoadControl::FitWorkers(double busy_threads) {
  const auto needed = [&](double margin) {
    return std::min(1 + static_cast<size_t>(margin * busy_threads / kLoadPerWorker), max_workers_);
  };
  workers_ = std::clamp(workers_, needed(1), needed(2));
}

void LoadControl::FitSlowdown(bool is_lossy, MonoTime now) {
  if (is_lossy) {
    calm_since_ = now;
    if (++lossy_readings_ < kLossyReadingsInOverload) return;
    lossy_readings_ = 0;
    slowdown_ = std::min(2 * slowdown_, kMaxSlowdown);
    if (std::exchange(has_just_sped_up_, false))
      calm_needed_ = std::min(2 * calm_needed_, kLongestCalmNeeded);
    return;
  }
  lossy_readings_ = 0;
  if (now - calm_since_ < calm_needed_) return;
  calm_since_ = now;
  has_just_sped_up_ = slowdown_ > 1;
  slowdown_ = std::max(slowdown_ / 2, 1);
}

}  // namespace profd
