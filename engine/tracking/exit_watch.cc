#include "engine/tracking/exit_watch.h"

#include <algorithm>

#include "engine/quota/charge_scope.h"

namespace profd {

void ExitWatch::NoteLeaderless(pid_t pid, MonoTime since) {
  leaderless_since_[pid] = since;
  checks_.Urge(pid, clock_.Now());
}

void ExitWatch::NoteThreadExit(pid_t pid) {
  if (leaderless_since_.contains(pid)) checks_.Urge(pid, clock_.Now());
}

void ExitWatch::Remove(pid_t pid) {
  leaderless_since_.erase(pid);
  checks_.Remove(pid);
}

std::vector<pid_t> ExitWatch::Exited(const TargetsByPid& running) {
  std::vector<pid_t> exited;
  for (const pid_t pid : checks_.Due(clock_.Now())) {
    Target& target = *running.at(pid);
    const ChargeScope charge(target.quota(), Work::kEvents);
    checks_.Postpone(pid, clock_.Now());
    const Process* process = target.OpenProcess();
    if (process == nullptr || process->HasExited()) {
      exited.push_back(pid);
    } else if (clock_.Now() - kSettlingTime > leaderless_since_.at(pid) &&
               process->Status().value_or(ProcStatus()).has_memory) {
      target.facts().Advise(
          "It is no longer sampled: the kernel removes per-thread events from a program that is "
          "setuid or has file capabilities. Run profd with sudo.");
    }
  }
  return exited;
}

std::optional<MonoTime> ExitWatch::ExitTime(pid_t pid) const {
  const auto since = leaderless_since_.find(pid);
  if (since == leaderless_since_.end()) return std::nullopt;
  return std::min(since->second, clock_.Now());
}

}  // namespace profd
