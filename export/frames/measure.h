#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// What some samples stand for, and how sure that is.
struct Measure {
  uint64_t samples = 0;
  uint64_t weight = 0;
  // Of `weight`, if each sample was taken independently of the others.
  double variance = 0;
  // In allocation profiles.
  double objects = 0;

  Measure& operator+=(const Measure& other) {
    samples += other.samples;
    weight += other.weight;
    objects += other.objects;
    variance += other.variance;
    return *this;
  }

  // The 95% confidence interval of `weight`, as "±12%". Empty if nothing was left to chance.
  std::string Margin() const;
  // To three digits, unless it is exact.
  uint64_t RoundedObjects() const;
};

// Of one sample that stands for `objects` blocks, of `bytes` in all.
Measure MeasureOfAllocation(uint64_t bytes, double objects);
Measure MeasureOf(const v1::Profile& profile, int sample);
Measure MeasureOfAll(const v1::Profile& profile);

struct ClassMeasure {
  std::string name;
  Measure measure;
};

// Largest first.
std::vector<ClassMeasure> MeasuresByClass(const v1::Profile& profile);

// The sides of a comparison. A lone profile is all on the first.
inline constexpr size_t kBefore = 0;
inline constexpr size_t kAfter = 1;
using Measures = std::array<Measure, 2>;

}  // namespace profd
