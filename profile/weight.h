#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "profile/sample_type.h"
#include "proto/profile.pb.h"

namespace profd {

// What a sample stands for, in the profile's unit. Every share, order and total is made of these.
inline uint64_t SampleWeight(const v1::Profile& profile, int sample) {
  const KindTraits& kind = TraitsOf(profile.header().kind());
  if (kind.unit == WeightUnit::kBytes) return profile.samples().bytes(sample);
  if (kind.unit == WeightUnit::kCount) return profile.samples().count(sample);
  if (kind.has_waits) return profile.samples().duration_ns(sample);
  return profile.contexts(static_cast<int>(profile.samples().context(sample))).period_ns();
}

// The weight of one tick in formats that have only counts: the largest that divides every sample's.
// So counts are exact and proportional to weight, and are samples if all weigh the same. Never 0.
// For waits it is one microsecond, and for other units than time one byte or one event.
inline uint64_t TickWeight(const v1::Profile& profile) {
  if (!IsTime(profile.header())) return 1;
  if (HasWaits(profile.header())) return 1000;
  uint64_t unit = 0;
  for (const v1::Context& context : profile.contexts()) unit = std::gcd(unit, context.period_ns());
  return unit != 0 ? unit : std::max<uint64_t>(profile.header().period_ns(), 1);
}

// Rounded to the nearest. 0 without samples.
inline uint64_t MeanWeight(const v1::Header& header) {
  const uint64_t samples = std::max<uint64_t>(header.sample_count(), 1);
  return (header.total_weight() + samples / 2) / samples;
}

// Some samples, and the sum of their weights.
struct Tally {
  uint64_t count = 0;
  uint64_t weight = 0;

  Tally& operator+=(const Tally& other) {
    count += other.count;
    weight += other.weight;
    return *this;
  }
  Tally& operator-=(const Tally& other) {
    count -= other.count;
    weight -= other.weight;
    return *this;
  }
};

}  // namespace profd
