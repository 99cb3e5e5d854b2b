#include "engine/tracking/exit_watch.h"

#include <algorithm>

#include "engine/quota/charge_scope.h"

namespace profd {

void ExitWatch::NoteLeaderless(pid_t pid, MonoTime since) {
  leaderless_[pid] = {.since = since, .last_exit = clock_.Now()};
}

void ExitWatch::NoteThreadExit(pid_t pid) {
  if (const auto it = leaderless_.find(pid); it != leaderless_.end())
    NoteLeaderless(pid, it->second.since);
}

std::vector<pid_t> ExitWatch::Exited(const TargetsByPid& running) {
  std::vector<pid_t> exited;
  const MonoTime now = clock_.Now();
  for (auto& [pid, state] : leaderless_) {
    if (now < state.next_look) continue;
    state.next_look =
        now + std::min<Duration>((now - state.last_exit) / 4, std::chrono::seconds(1));
    Target& target = *running.at(pid);
    const ChargeScope charge(target.quota(), Work::kEvents);
    const Process* process = target.OpenProcess();
    if (process == nullptr || process->HasExited()) {
      exited.push_back(pid);
    } else if (now - kSettlingTime > state.since &&
               process->Status().value_or(ProcStatus()).has_memory) {
      target.facts().Advise(
          "It is no longer sampled: the kernel removes per-thread events from a program that is "
          "setuid or has file capabilities. Run profd with sudo.");
    }
  }
  return exited;
}

std::optional<MonoTime> ExitWatch::ExitTime(pid_t pid) const {
  const auto found = leaderless_.find(pid);
  if (found == leaderless_.end()) return std::nullopt;
  return std::min(found->second.since, clock_.Now());
}

}  // namespace profd
