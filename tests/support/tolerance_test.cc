#include "tests/support/tolerance.h"

#include <gtest/gtest.h>

#include <cmath>

namespace profd::testing {
namespace {

double LogFactorial(int n) { return std::lgamma(n + 1.0); }

// The probability that a Poisson count is off by more than `tolerance`.
double CountOutside(double expected, double tolerance) {
  double sum = 0;
  for (int count = 0; count < 2 * expected + 100; ++count) {
    if (std::abs(count - expected) <= tolerance) continue;
    sum += std::exp(count * std::log(expected) - expected - LogFactorial(count));
  }
  return sum;
}

// The same for a binomial share.
double ShareOutside(double percent, int samples, double tolerance) {
  double sum = 0;
  for (int hits = 0; hits <= samples; ++hits) {
    if (std::abs(100.0 * hits / samples - percent) <= tolerance) continue;
    const int misses = samples - hits;
    sum += std::exp(LogFactorial(samples) - LogFactorial(hits) - LogFactorial(misses) +
                    hits * std::log(percent / 100) + misses * std::log(1 - percent / 100));
  }
  return sum;
}

TEST(Tolerance, ACountFallsOutsideLessThanOnceInAMillion) {
  for (const double expected : {0.1, 1.75, 20.0, 200.0, 6000.0}) {
    EXPECT_LT(CountOutside(expected, CountTolerance(expected)), 1e-6) << expected;
  }
}

TEST(Tolerance, AShareFallsOutsideLessThanOnceInAMillion) {
  for (const double percent : {1, 10, 50, 95}) {
    for (const int samples : {60, 500, 6000}) {
      EXPECT_LT(ShareOutside(percent, samples, ShareTolerance(percent, samples)), 1e-6)
          << percent << "% of " << samples;
    }
  }
}

TEST(Tolerance, ItIsNotMuchWiderThanThatNeeds) {
  EXPECT_GT(CountOutside(800, 0.9 * CountTolerance(800)), 1e-6);
  EXPECT_GT(ShareOutside(50, 1600, 0.9 * ShareTolerance(50, 1600)), 1e-6);
}

}  // namespace
}  // namespace profd::testing
