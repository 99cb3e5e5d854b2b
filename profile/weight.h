#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "proto/profile.pb.h"

namespace profd {

inline bool IsAllocation(const v1::Header& header) {
  return header.kind() == v1::KIND_NATIVE_ALLOC || header.kind() == v1::KIND_CLASS_ALLOC;
}

inline bool HasWaits(v1::Kind kind) { return kind == v1::KIND_WALL || kind == v1::KIND_OFF_CPU; }
inline bool HasWaits(const v1::Header& header) { return HasWaits(header.kind()); }

// What a sample stands for: nanoseconds, or bytes. Every share, order and total is made of these.
inline uint64_t SampleWeight(const v1::Profile& profile, int sample) {
  if (IsAllocation(profile.header())) return profile.samples().bytes(sample);
  if (HasWaits(profile.header())) return profile.samples().duration_ns(sample);
  return profile.contexts(static_cast<int>(profile.samples().context(sample))).period_ns();
}

// The weight of one tick in formats that have only counts: the largest that divides every sample's.
// So counts are exact and proportional to weight, and are samples if all weigh the same. Never 0.
// For allocations it is one byte, and for waits one microsecond.
inline uint64_t TickWeight(const v1::Profile& profile) {
  if (IsAllocation(profile.header())) return 1;
  if (HasWaits(profile.header())) return 1000;
  uint64_t unit = 0;
  for (const v1::Context& context : profile.contexts()) unit = std::gcd(unit, context.period_ns());
  return unit != 0 ? unit : std::max<uint64_t>(profile.header().period_ns(), 1);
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
