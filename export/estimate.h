#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// What some allocation samples stand for, and how sure that is.
struct Estimate {
  uint64_t samples = 0;
  uint64_t bytes = 0;
  double objects = 0;
  // Of `bytes`.
  double variance = 0;

  void Add(const v1::Samples& columns, int sample);

  // The 95% confidence interval of `bytes`, as "±12%". Empty if nothing was left to chance.
  std::string Margin() const;
  // To three digits, unless it is exact.
  uint64_t RoundedObjects() const;
};

Estimate EstimateOfAll(const v1::Profile& profile);

struct ClassEstimate {
  std::string name;
  Estimate estimate;
};

// Largest first.
std::vector<ClassEstimate> EstimatesByClass(const v1::Profile& profile);

}  // namespace profd
