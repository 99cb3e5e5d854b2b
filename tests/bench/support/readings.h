#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

namespace profd::testing {

// Repeated measurements of one thing. All but Add and empty need at least one.
class Readings {
 public:
  void Add(double value) { values_.insert(std::ranges::upper_bound(values_, value), value); }
  bool empty() const { return values_.empty(); }

  double Median() const {
    return (values_[values_.size() / 2] + values_[(values_.size() - 1) / 2]) / 2;
  }

  // "12.5 us (12.1 to 13.0)": the median and the range, or of many readings the quartiles.
  std::string Describe(const std::string& unit, int decimals = 1) const {
    constexpr size_t kMany = 10;
    const size_t outliers = values_.size() < kMany ? 0 : values_.size() / 4;
    std::array<char, 100> text{};
    std::snprintf(text.data(), text.size(), "%.*f%s (%.*f to %.*f)", decimals, Median(),
                  unit.c_str(), decimals, values_[outliers], decimals, values_.rbegin()[outliers]);
    return text.data();
  }

 private:
  // Ascending.
  std::vector<double> values_;
};

}  // namespace profd::testing
