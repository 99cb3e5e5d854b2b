#pragma once

#include <span>
#include <vector>

#include "daemon/targets/target.h"

namespace profd {

// Brings what is known of the targets' generated code up to the present. This can be slow.
inline void CatchUpWithCode(std::span<const TargetView> targets) {
  std::vector<CodeFollower*> followers;
  for (const TargetView& target : targets) {
    if (target.runtime.follower != nullptr) followers.push_back(target.runtime.follower.get());
  }
  CodeFollower::CatchUp(followers);
}

}  // namespace profd
