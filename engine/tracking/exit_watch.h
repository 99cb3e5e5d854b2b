#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "engine/tracking/target.h"

namespace profd {

// Far longer than an exit or an exec takes to finish.
inline constexpr auto kSettlingTime = std::chrono::seconds(2);

// Finds out which targets have exited. An exit event alone does not say so: the first thread may
// leave before the others, and an exec from another thread ends it too. Owned by the ingest thread.
class ExitWatch {
 public:
  explicit ExitWatch(const Clock& clock) : clock_(clock) {}

  // The process's first thread has exited. By default, no event has said when.
  void NoteLeaderless(pid_t pid, MonoTime since = MonoTime::max());
  // Another of its threads has, which may have been the last.
  void NoteThreadExit(pid_t pid);
  // To be called when the target ends.
  void Remove(pid_t pid) { leaderless_.erase(pid); }

  // Looks at the leaderless processes that are due.
  std::vector<pid_t> Exited(const TargetsByPid& running);
  // Empty unless the process is leaderless.
  std::optional<MonoTime> ExitTime(pid_t pid) const;

 private:
  struct Leaderless {
    MonoTime since;
    // The longer ago one of its threads last exited, the less often it is looked at.
    MonoTime last_exit;
    MonoTime next_look;
  };

  const Clock& clock_;
  absl::flat_hash_map<pid_t, Leaderless> leaderless_;
};

}  // namespace profd
