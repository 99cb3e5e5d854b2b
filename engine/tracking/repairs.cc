#include "engine/tracking/repairs.h"

namespace profd {
namespace {

// The rings wait meanwhile.
constexpr auto kLongestRepairs = std::chrono::milliseconds(20);
// While events go on being missed, all targets are read again no more often than this allows.
constexpr auto kPauseBetweenFullRepairs = std::chrono::milliseconds(200);
constexpr auto kPausePerTarget = std::chrono::milliseconds(5);

}  // namespace

void Repairs::UrgeAll(const TargetsByPid& running, MonoTime now) {
  missed_events_ = false;
  next_full_repair_ = now + kPauseBetweenFullRepairs + running.size() * kPausePerTarget;
  for (const auto& [pid, target] : running) pending_[pid] = {now, now, /*awaits_recheck=*/true};
}

bool Repairs::Run(const TargetsByPid& running, Recheck recheck) {
  const MonoTime start = clock_.Now();
  if (missed_events_ && start >= next_full_repair_) UrgeAll(running, start);
  const Duration worked = clock_.TimeWorked(start);
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto entry = next++;
    Repair& repair = entry->second;
    if (repair.due > start) continue;
    const MonoTime now = clock_.Now();
    if (clock_.TimeWorked(now) - worked > kLongestRepairs) return true;
    Target& target = *running.at(entry->first);
    repair.due = now + std::clamp((now - repair.since) / 4, kShortestPause, kLongestPause);
    if (target.quota()->IsOverBudget(now)) continue;
    const bool was_read = target.RereadMappings().ok();
    if (std::exchange(repair.awaits_recheck, false)) recheck(target, was_read);
    if (!target.mappings().needs_repair()) pending_.erase(entry);
  }
  return missed_events_;
}

}  // namespace profd
