#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "tests/support/folded.h"
#include "tests/support/subprocess.h"
#include "tests/support/tolerance.h"

// Checks of CPU samples, for EXPECT_TRUE. Beside chance, each has an allowance for a program's
// start and exit, for interrupts, and for time that a hypervisor takes.
namespace profd::testing {

// profd's flags for more samples in the same time, of a program with shallow stacks. The short copy
// keeps the rings from filling sooner.
inline const Argv kDenseSampling = {"--period=250us", "--stack-copy=4K"};
inline constexpr int kDenseSamplesPerMs = 4;

// `allowance` is a part of `expected`.
inline ::testing::AssertionResult IsNearCount(double count, double expected,
                                              double allowance = 0.02) {
  const double tolerance = CountTolerance(expected) + allowance * expected;
  return ::testing::AssertionResult(std::abs(count - expected) <= tolerance)
         << count << " samples, against " << expected << " ± " << tolerance;
}

// It also fails if the samples are so few that almost any share would pass.
inline ::testing::AssertionResult HasShare(const Folded& profile, const std::string& chain,
                                           double percent) {
  constexpr int kLeastSamples = 500;
  constexpr double kAllowancePoints = 1;
  const auto samples = static_cast<double>(profile.total());
  const double share = profile.PercentWith(chain);
  const double tolerance = ShareTolerance(percent, samples) + kAllowancePoints;
  return ::testing::AssertionResult(samples >= kLeastSamples &&
                                    std::abs(share - percent) <= tolerance)
         << share << "% of " << samples << " samples, against " << percent << " ± " << tolerance
         << profile;
}

}  // namespace profd::testing
