#include "engine/accounting/loss_account.h"

#include <algorithm>

namespace profd {
namespace {

void Add(const Drops& drops, v1::Losses& losses) {
  losses.set_thinned(losses.thinned() + drops.thinned);
  losses.set_over_limit(losses.over_limit() + drops.over_limit);
  losses.set_process_records(losses.process_records() + drops.process_records);
}

}  // namespace

void LossAccount::Record(MonoTime time, const Reading& reading, const QuotaTable& quotas) {
  const SamplerLosses& lost = reading.sampler;
  const uint64_t explained = reading.offered + lost.discarded + lost.ring_full;
  taken_ = std::max(explained + totals_.unexplained(), reading.least_taken);

  totals_.Clear();
  totals_.set_ring_full(lost.ring_full);
  totals_.set_throttles(lost.throttles);
  totals_.set_process_records(lost.process_records);
  totals_.set_cpu_changes(lost.cpu_changes);
  totals_.set_unexplained(taken_ - explained);
  of_kernel_.Record(time, totals_);
  totals_.set_untargeted(reading.untargeted + lost.discarded);
  Add(quotas.drops(), totals_);
  if (quotas.drops() != Drops()) RecordQuotas(time, quotas);
  recorded_at_ = time;
}

void LossAccount::RecordQuotas(MonoTime time, const QuotaTable& quotas) {
  auto earlier = std::exchange(by_quota_, {});
  quotas.ForEach([&](const Quota& quota) {
    if (quota.drops() == Drops()) return;
    LossLog& log = by_quota_[quota.id()];
    if (const auto known = earlier.find(quota.id()); known != earlier.end()) {
      log = std::move(known->second);
    } else {
      log.Record(recorded_at_, {});
    }
    v1::Losses totals;
    Add(quota.drops(), totals);
    log.Record(time, totals);
  });
}

void LossAccount::Clear() {
  taken_at_clear_ = taken_;
  totals_at_clear_ = totals_;
}

v1::Losses LossAccount::Within(TimeRange window, const absl::flat_hash_set<QuotaId>& quotas) const {
  v1::Losses losses = of_kernel_.Within(window);
  for (const auto& [id, log] : by_quota_) {
    if (!quotas.contains(id)) continue;
    const v1::Losses own = log.Within(window);
    Add({own.thinned(), own.over_limit(), own.process_records()}, losses);
  }
  return losses;
}

}  // namespace profd
