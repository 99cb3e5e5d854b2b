#include "engine/tracking/code/catch_up.h"

#include <algorithm>
#include <thread>
#include <vector>

namespace profd {

void CatchUpWithCode(std::span<CodeFollower* const> followers) {
  using Need = CodeFollower::Need;
  struct Waiter : CodeFollower::Urgency {
    CodeFollower* follower = nullptr;
  };
  std::vector<Waiter> waiters;
  for (CodeFollower* follower : followers) {
    if (follower != nullptr) waiters.emplace_back().follower = follower;
  }
  const MonoTime writer_deadline = Now() + std::chrono::seconds(3);
  Duration spent{};
  const auto is_late = [&] { return spent >= CodeFollower::kUsualBurst; };
  while (!waiters.empty()) {
    for (Waiter& waiter : waiters) spent += waiter.follower->Hurry(waiter, is_late());
    std::erase_if(waiters, [&](const Waiter& waiter) {
      if (waiter.need != Need::kWriter) return waiter.need == Need::kNothing || is_late();
      if (Now() < writer_deadline) return false;
      waiter.follower->GiveUpOnWriter();
      return true;
    });
    if (!waiters.empty() && std::ranges::count(waiters, Need::kAnotherStep, &Waiter::need) == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
}

}  // namespace profd
