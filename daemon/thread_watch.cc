#include "daemon/thread_watch.h"

namespace profd {

absl::StatusOr<int> ThreadWatch::WatchWaits(const Scope& scope) {
  return waits_.Add([scope](Target& it) { return scope.Picks(it.facts()) && scope.Reaches(it); });
}

absl::Status ThreadWatch::KeepWatchingWaits(bool on) {
  if (on && !lasting_watcher_) {
    ASSIGN_OR_RETURN(lasting_watcher_, WatchWaits(Scope()));
  } else if (!on && lasting_watcher_) {
    waits_.Remove(*std::exchange(lasting_watcher_, std::nullopt));
  }
  return absl::OkStatus();
}

std::unique_ptr<ThreadCensus> ThreadWatch::StartCensus(const Scope& scope) {
  std::vector<Target*> picked;
  targets_.ForEachStarted([&](Target& target) {
    if (scope.Picks(target.facts()) && scope.Reaches(target)) picked.push_back(&target);
  });
  return std::make_unique<ThreadCensus>(picked, targets_, recorder_, sighter_);
}

}  // namespace profd
