#include "engine/quota/charge_scope.h"

#include <algorithm>

namespace profd {

ChargeScope::~ChargeScope() {
  const MonoTime now = clock_.Now();
  const WorkClock::Spent all = clock_.charged();
  const WorkClock::Spent own{
      clock_.TimeWorked(now) - worked_before_ - (all.worked - charged_before_.worked),
      now - started_ - (all.elapsed - charged_before_.elapsed)};
  quota_->Charge(work_, clock_.CostOf(own, deadline_), now);
}

bool ChargeScope::ShouldYield() const {
  const Duration worked = clock_.TimeWorked(clock_.Now()) - worked_before_;
  return std::max(worked, deadline_.waited()) > quota_->max_slice();
}

}  // namespace profd
