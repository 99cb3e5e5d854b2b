#pragma once

#include <memory>

#include "engine/quota/quota.h"

namespace profd {

// While it exists, the ingest thread works for one quota: its time is charged to that quota, and
// its calls get that quota's deadline. Time in a nested scope is charged only there.
class ChargeScope {
 public:
  ChargeScope(std::shared_ptr<Quota> quota, Work work) : quota_(std::move(quota)), work_(work) {}
  ChargeScope(const ChargeScope&) = delete;
  ChargeScope& operator=(const ChargeScope&) = delete;
  ~ChargeScope();

  bool is_over_budget() const { return quota_->IsOverBudget(started_); }
  // Whether it is time to let others go first.
  bool ShouldYield() const;

 private:
  const std::shared_ptr<Quota> quota_;
  const Work work_;
  WorkClock& clock_ = quota_->work_clock();
  const MonoTime started_ = clock_.Now();
  const Duration worked_before_ = clock_.TimeWorked(started_);
  const WorkClock::Spent charged_before_ = clock_.charged();
  IoDeadline deadline_ = quota_->NewDeadline();
  const IoDeadline::Scope scope_{deadline_};
};

}  // namespace profd
