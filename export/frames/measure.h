#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace profd {

// What some samples stand for, and how sure that is.
struct Measure {
  uint64_t samples = 0;
  uint64_t weight = 0;
  // Of `weight`, if each sample was taken independently of the others.
  double variance = 0;

  Measure& operator+=(const Measure& other) {
    samples += other.samples;
    weight += other.weight;
    variance += other.variance;
    return *this;
  }
};

// The sides of a comparison. A lone profile is all on the first.
inline constexpr size_t kBefore = 0;
inline constexpr size_t kAfter = 1;
using Measures = std::array<Measure, 2>;

}  // namespace profd
