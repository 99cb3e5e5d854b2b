#include "export/estimate.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace profd {

// A block of size s that was taken with probability p counts as s / p. That has the variance
// s^2 (1 - p) / p, and counting this too 1 / p times gives (s / p)^2 (1 - p).
void Estimate::Add(const v1::Samples& columns, int sample) {
  const auto weight = static_cast<double>(columns.bytes(sample));
  const double probability = 1 / std::max(columns.objects(sample), 1.0);
  ++samples;
  bytes += columns.bytes(sample);
  objects += columns.objects(sample);
  variance += weight * weight * (1 - probability);
}

std::string Estimate::Margin() const {
  if (variance == 0 || bytes == 0) return "";
  const double percent = 100 * 1.96 * std::sqrt(variance) / static_cast<double>(bytes);
  return percent < 9.95 ? absl::StrFormat("±%.1f%%", std::max(percent, 0.1))
                        : absl::StrFormat("±%.0f%%", percent);
}

uint64_t Estimate::RoundedObjects() const {
  const double unit =
      variance == 0 || objects < 1000 ? 1 : std::pow(10, std::floor(std::log10(objects)) - 2);
  return std::llround(std::round(objects / unit) * unit);
}

Estimate EstimateOfAll(const v1::Profile& profile) {
  Estimate all;
  for (int i = 0; i < profile.samples().bytes_size(); ++i) all.Add(profile.samples(), i);
  return all;
}

std::vector<ClassEstimate> EstimatesByClass(const v1::Profile& profile) {
  std::map<std::string, Estimate> by_name;
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.bytes_size(); ++i) {
    by_name[profile.contexts(samples.context(i)).class_name()].Add(samples, i);
  }
  std::vector<ClassEstimate> classes;
  classes.reserve(by_name.size());
  for (const auto& [name, estimate] : by_name) classes.push_back({name, estimate});
  std::ranges::sort(classes, {}, [](const ClassEstimate& it) {
    return std::pair<uint64_t, const std::string&>(~it.estimate.bytes, it.name);
  });
  return classes;
}

}  // namespace profd
