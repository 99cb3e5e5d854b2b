#pragma once

#include <memory>

#include "daemon/targets/share.h"

namespace profd {

// How long this thread has worked, up to `now`. Time in which it slept or waited for a CPU is left
// out, so that no target pays for a busy host.
Duration TimeWorked(MonoTime now);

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
  bool is_over() const { return Cost(Now()) > share_->longest_turn(); }

 private:
  Duration Cost(MonoTime now) const;

  const std::shared_ptr<Share> share_;
  const Work work_;
  const MonoTime started_ = Now();
  const Duration uncharged_before_;
  Patience patience_ = share_->NewPatience();
  const Patience::Scope scope_{patience_};
};

}  // namespace profd
