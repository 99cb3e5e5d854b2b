#include "export/frames/measure.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "profile/weight.h"

namespace profd {

std::string Measure::Margin() const {
  if (variance == 0 || weight == 0) return "";
  const double percent = 100 * 1.96 * std::sqrt(variance) / static_cast<double>(weight);
  return percent < 9.95 ? absl::StrFormat("±%.1f%%", std::max(percent, 0.1))
                        : absl::StrFormat("±%.0f%%", percent);
}

uint64_t Measure::RoundedObjects() const {
  const double unit =
      variance == 0 || objects < 1000 ? 1 : std::pow(10, std::floor(std::log10(objects)) - 2);
  return std::llround(std::round(objects / unit) * unit);
}

// A block of size s that was taken with probability p counts as s / p. That has the variance
// s^2 (1 - p) / p, and counting this too 1 / p times gives (s / p)^2 (1 - p).
Measure MeasureOfAllocation(uint64_t bytes, double objects) {
  const auto weight = static_cast<double>(bytes);
  const double probability = 1 / std::max(objects, 1.0);
  return {1, bytes, weight * weight * (1 - probability), objects};
}

Measure MeasureOf(const v1::Profile& profile, int sample) {
  const uint64_t weight = SampleWeight(profile, sample);
  if (IsAllocation(profile.header())) {
    return MeasureOfAllocation(weight, profile.samples().objects(sample));
  }
  return {1, weight, static_cast<double>(weight) * static_cast<double>(weight)};
}

Measure MeasureOfAll(const v1::Profile& profile) {
  Measure all;
  for (int i = 0; i < profile.samples().context_size(); ++i) all += MeasureOf(profile, i);
  return all;
}

std::vector<ClassMeasure> MeasuresByClass(const v1::Profile& profile) {
  std::map<std::string, Measure> by_name;
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    by_name[profile.contexts(profile.samples().context(i)).class_name()] += MeasureOf(profile, i);
  }
  std::vector<ClassMeasure> classes;
  classes.reserve(by_name.size());
  for (const auto& [name, measure] : by_name) classes.push_back({name, measure});
  std::ranges::stable_sort(classes, {}, [](const ClassMeasure& it) { return ~it.measure.weight; });
  return classes;
}

}  // namespace profd
