#include "profile/store/watch_log.h"

namespace profd {

void WatchLog::Begin(ProcessKey process, MonoTime time) {
  std::vector<TimeRange>& rounds = rounds_[process];
  if (!rounds.empty() && rounds.back().until == MonoTime::max()) return;
  if (rounds.size() == kMaxRounds) rounds.erase(rounds.begin());
  rounds.push_back({.from = time});
}

void WatchLog::End(ProcessKey process, MonoTime time) {
  const auto found = rounds_.find(process);
  if (found == rounds_.end()) return;
  TimeRange& last = found->second.back();
  if (last.until == MonoTime::max()) last.until = std::max(time, last.from);
}

std::span<const TimeRange> WatchLog::RoundsOf(ProcessKey process) const {
  const auto found = rounds_.find(process);
  return found == rounds_.end() ? std::span<const TimeRange>() : found->second;
}

}  // namespace profd
