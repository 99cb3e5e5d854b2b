#include "profile/store/waits/blind_time.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace profd {
namespace {

// A stretch counts for half as much after 35 more.
constexpr double kFading = 0.98;
constexpr double kStandardErrors = 2;

double Nanos(Duration time) { return static_cast<double>(time.count()); }

}  // namespace

void BlindTime::AddLook(Duration weight, bool is_blocked) {
  weights_ += Nanos(weight);
  blocked_weights_ += is_blocked ? Nanos(weight) : 0;
  squared_weights_ += Nanos(weight) * Nanos(weight);
}

Duration BlindTime::Close(Duration elapsed, Duration blocked, uint64_t unmet) {
  const double weights = std::exchange(weights_, 0);
  const double blocked_weights = std::exchange(blocked_weights_, 0);
  const double squared_weights = std::exchange(squared_weights_, 0);
  if (unmet == 0 || weights == 0 || elapsed <= Duration()) return {};

  const double scale = Nanos(elapsed) / weights;
  const double share = Nanos(blocked) / Nanos(elapsed);
  missed_ = kFading * missed_ + Nanos(blocked) - scale * blocked_weights;
  variance_ = kFading * kFading * variance_ + share * (1 - share) * scale * scale * squared_weights;
  waits_ = kFading * waits_ + static_cast<double>(unmet);
  // Looks that find it blocked too often are no fair draw either.
  const double each = (std::abs(missed_) + kStandardErrors * std::sqrt(variance_)) / waits_;
  return Duration(std::llround(std::min(each, Nanos(kMost)) * static_cast<double>(unmet)));
}

}  // namespace profd
