#pragma once

#include <random>
#include <string>

#include "tests/harm/stress_target.h"
#include "tests/support/scratch.h"

namespace profd::testing {

// Starts profd on a target, and kills it where that is most likely to do harm.
class Killer {
 public:
  struct Tally {
    int while_holding = 0;
    int left_hooks = 0;
    // With some of the hooks taken out, and others not yet.
    int while_removing = 0;
  };

  explicit Killer(std::mt19937_64& random) : random_(random) {}

  void StartAndKill(StressTarget& target);

  const Tally& tally() const { return tally_; }

 private:
  Duration Between(Duration least, Duration most);
  void KillWhileHolding(const Subprocess& profd, pid_t target);
  void KillWhileRemoving(Subprocess& profd, const StressTarget& target);
  void Kill(const Subprocess& profd, pid_t target);

  std::mt19937_64& random_;
  const Scratch scratch_;
  Tally tally_;
  // These follow how long profd takes on this machine to be ready, and how long it holds threads.
  Duration startup_ = std::chrono::milliseconds(50);
  Duration hold_ = std::chrono::milliseconds(1);
};

}  // namespace profd::testing
