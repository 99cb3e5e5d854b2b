#pragma once

#include <cmath>

// How far chance may take a sampled quantity from its true value. A right result falls outside less
// than once in a million, so a test of 100 comparisons has under 1 false alarm in 10,000 runs.
// These hold for independent samples, and profd's evenly spaced ticks vary less.
namespace profd::testing {

inline constexpr double kStandardErrors = 5;

// In samples. The second term covers the long upper tail of a small count.
inline double ToleranceForVariance(double variance) {
  return kStandardErrors * std::sqrt(variance) + kStandardErrors * kStandardErrors / 6;
}

// For a Poisson count, in samples.
inline double CountTolerance(double expected) { return ToleranceForVariance(expected); }

// For a binomial share of so many samples, in percentage points.
inline double ShareTolerance(double percent, double samples) {
  const double part = percent / 100;
  return 100 * ToleranceForVariance(samples * part * (1 - part)) / samples;
}

}  // namespace profd::testing
