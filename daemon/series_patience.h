#pragma once

#include <map>

#include "base/patience.h"
#include "daemon/targets/target.h"

namespace profd {

// One allowance for each target and its descendants, for one step of a fetch. So files that answer
// slowly hold the fetch up for a bounded time, and cost no other target its names.
class SeriesPatience {
 public:
  Patience& With(const TargetFacts& target) {
    const Party party = Party::Of(target.series->key);
    return patience_.try_emplace(party, party, Patience::kUsual).first->second;
  }

 private:
  std::map<Party, Patience> patience_;
};

}  // namespace profd
