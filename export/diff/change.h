#pragma once

#include <cmath>
#include <string>

#include "export/frames/measure.h"

namespace profd {

// What a part of a profile is divided by, before it is compared.
enum class Scale {
  // Its own profile's total, so that runs of different lengths compare.
  kShare,
  // The first profile's total, for runs that did the same work.
  kAbsolute,
};

// How one part of a profile changed. All figures are fractions of the scale.
struct Change {
  double before = 0;
  double after = 0;
  // Sampling alone makes a difference this large about 3 times in 1,000.
  double noise = 0;

  double amount() const { return after - before; }
  bool is_noise() const { return std::abs(amount()) <= noise; }
};

// Neither whole may weigh nothing. The page's change.js has the same rule.
Change ChangeOf(const Measures& part, const Measures& whole, Scale scale);

// "12.3%", or "+12.3%" and "-12.3%".
std::string FormatFraction(double fraction);
std::string FormatSignedFraction(double fraction);

}  // namespace profd
