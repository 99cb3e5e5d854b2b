#pragma once

#include <memory>

#include "daemon/targets/share.h"

namespace profd {

// How long this thread has worked, up to `now`. Time in which it slept or waited for a CPU is left
// out.
Duration TimeWorked(MonoTime now);

// What some work is to cost, from its time as above and on the clock. Where this thread has lately
// had a third of a CPU, all its work costs three times as much, whichever was the one to wait.
Duration CostOfWork(Duration worked, Duration elapsed);

// While it exists, this thread works on a share's behalf: calls that stall are given up on in the
// share's name, and the time is charged to it. A turn within a turn is charged only once.
class Turn {
 public:
  Turn(std::shared_ptr<Share> share, Work work);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  bool is_in_haste() const { return share_->IsInHaste(started_); }
  // Whether it is time to let others go first.
  bool is_over() const;

 private:
  const std::shared_ptr<Share> share_;
  const Work work_;
  const MonoTime started_ = Now();
  const Duration worked_before_ = TimeWorked(started_);
  const Duration charged_before_;
  Patience patience_ = share_->NewPatience();
  const Patience::Scope scope_{patience_};
};

}  // namespace profd
