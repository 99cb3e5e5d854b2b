#include "engine/tracking/code/catch_up.h"

#include <vector>

namespace profd {

void CatchUpWithCode(std::span<CodeFollower* const> followers) {
  std::vector<CodeFollower*> behind(followers.begin(), followers.end());
  std::erase(behind, nullptr);
  Duration spent{};
  const auto is_late = [&] { return spent >= CodeFollower::kUsualBurst; };
  do {
    for (CodeFollower*& follower : behind) {
      const CodeFollower::Progress progress = follower->Hurry(is_late());
      spent += progress.cost;
      if (!progress.needs_another_step) follower = nullptr;
    }
    std::erase(behind, nullptr);
  } while (!behind.empty() && !is_late());
}

}  // namespace profd
