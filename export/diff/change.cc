#include "export/diff/change.h"

#include <absl/strings/str_format.h>

#include <algorithm>

namespace profd {
namespace {

// Not 2: a profile has hundreds of functions, and one in twenty would seem to have changed.
constexpr double kStandardErrors = 3;

struct Fraction {
  double value = 0;
  double variance = 0;
};

// A share p = in / (in + out) has the variance ((1 - p)^2 V(in) + p^2 V(out)) / (in + out)^2. With
// equal weights that is the binomial p (1 - p) / n. Both V get one typical sample more than was
// seen, as in Agresti and Caffo's interval, or a part with no samples would seem to be known
// exactly.
Fraction FractionOf(const Measure& part, const Measure& whole, double divisor, Scale scale) {
  const double typical = whole.variance / static_cast<double>(whole.samples);
  const double inside = part.variance + typical;
  const double outside = std::max(whole.variance - part.variance, 0.0) + typical;
  const double value = static_cast<double>(part.weight) / divisor;
  const double spread = scale == Scale::kAbsolute
                            ? inside
                            : (1 - value) * (1 - value) * inside + value * value * outside;
  return {value, spread / (divisor * divisor)};
}

}  // namespace

Change ChangeOf(const Measures& part, const Measures& whole, Scale scale) {
  const auto fraction = [&](size_t side) {
    const uint64_t divisor = whole[scale == Scale::kAbsolute ? kBefore : side].weight;
    return FractionOf(part[side], whole[side], static_cast<double>(divisor), scale);
  };
  const Fraction before = fraction(kBefore);
  const Fraction after = fraction(kAfter);
  return {before.value, after.value, kStandardErrors * std::sqrt(before.variance + after.variance)};
}

std::string FormatFraction(double fraction) {
  if (fraction == 0) return "0%";
  return fraction < 0.0005 ? "<0.1%" : absl::StrFormat("%.1f%%", 100 * fraction);
}

std::string FormatSignedFraction(double fraction) {
  if (fraction == 0) return "0%";
  return std::abs(fraction) < 0.0005 ? "0.0%" : absl::StrFormat("%+.1f%%", 100 * fraction);
}

}  // namespace profd
