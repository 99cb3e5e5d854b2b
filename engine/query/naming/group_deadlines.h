#pragma once

#include <map>

#include "base/io/io_deadline.h"
#include "engine/tracking/target_facts.h"

namespace profd {

// One deadline for each target and its descendants, for one step of a fetch. So files that answer
// slowly hold the fetch up for a bounded time, and cost no other target its names.
class GroupDeadlines {
 public:
  IoDeadline& With(const TargetFacts& target) {
    const IoKey io_key = IoKey::Of(target.group->key);
    return deadline_.try_emplace(io_key, io_key, IoDeadline::kUsual).first->second;
  }

 private:
  std::map<IoKey, IoDeadline> deadline_;
};

}  // namespace profd
