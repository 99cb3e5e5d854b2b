#include "engine/tracking/repairs.h"

namespace profd {
namespace {

// The rings wait meanwhile.
constexpr auto kLongestRepairs = std::chrono::milliseconds(20);
// While events go on being missed, all targets are read again no more often than this allows.
constexpr auto kPauseBetweenFullRepairs = std::chrono::milliseconds(200);
constexpr auto kPausePerTarget = std::chrono::milliseconds(5);

}  // namespace

void Repairs::Remove(pid_t pid) {
  schedule_.Remove(pid);
  unchecked_.erase(pid);
}

void Repairs::UrgeAll(const TargetsByPid& running, MonoTime now) {
  missed_events_ = false;
  next_full_repair_ = now + kPauseBetweenFullRepairs + running.size() * kPausePerTarget;
  for (const auto& [pid, target] : running) {
    unchecked_.insert(pid);
    schedule_.Urge(pid, now);
  }
}

bool Repairs::Run(const TargetsByPid& running, Recheck recheck) {
  const MonoTime start = clock_.Now();
  if (missed_events_ && start >= next_full_repair_) UrgeAll(running, start);
  const Duration worked = clock_.TimeWorked(start);
  for (const pid_t pid : schedule_.Due(start)) {
    const MonoTime now = clock_.Now();
    if (clock_.TimeWorked(now) - worked > kLongestRepairs) return true;
    Target& target = *running.at(pid);
    schedule_.Postpone(pid, now);
    if (target.quota()->IsOverBudget(now)) continue;
    const bool was_read = target.RereadMappings().ok();
    if (!target.mappings().needs_repair()) schedule_.Remove(pid);
    if (unchecked_.erase(pid) > 0) recheck(target, was_read);
  }
  return missed_events_;
}

}  // namespace profd
