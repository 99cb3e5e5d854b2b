#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "collector/sampler.h"
#include "engine/quota/quota.h"
#include "profile/store/loss_log.h"

namespace profd {

// What became of each CPU sample that is not in the store. The samples taken are counted where they
// come in, and each loss where it happens, so a sample that went astray would show as an imbalance.
// Owned by the ingest thread.
class LossAccount {
 public:
  // Totals since the daemon started.
  struct Reading {
    SamplerLosses sampler;
    uint64_t offered = 0;
    uint64_t untargeted = 0;
    // By the kernel's own count, at least this many were taken.
    uint64_t least_taken = 0;
  };

  // Calls come in time order.
  void Record(MonoTime time, const Reading& reading, const QuotaTable& quotas);
  void Clear();

  uint64_t ever_taken() const { return taken_; }
  uint64_t ever_lost_to_full_rings() const { return totals_.ring_full(); }
  // Since the last Clear.
  uint64_t taken() const { return taken_ - taken_at_clear_; }
  v1::Losses losses() const { return LossesBetween(totals_at_clear_, totals_); }

  // For a profile of the shares with these ids. The kernel does not say whose samples it lost.
  v1::Losses Within(TimeRange window, const absl::flat_hash_set<QuotaId>& quotas) const;

 private:
  void RecordQuotas(MonoTime time, const QuotaTable& quotas);

  MonoTime recorded_at_;
  uint64_t taken_ = 0;
  uint64_t taken_at_clear_ = 0;
  v1::Losses totals_;
  v1::Losses totals_at_clear_;
  LossLog of_kernel_;
  // Only those that have dropped anything.
  absl::flat_hash_map<QuotaId, LossLog> by_quota_;
};

}  // namespace profd
