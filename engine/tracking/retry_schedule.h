#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <algorithm>
#include <vector>

#include "base/clock.h"

namespace profd {

// Processes for which something is left to do. The longer one has waited, the less often it is due.
class RetrySchedule {
 public:
  RetrySchedule(Duration shortest_pause, Duration longest_pause)
      : shortest_pause_(shortest_pause), longest_pause_(longest_pause) {}

  // One that is listed already keeps its turn.
  void Add(pid_t pid, MonoTime now) {
    entries_.try_emplace(pid, Entry{now, now + shortest_pause_});
  }
  // It is due at once, and its wait starts anew.
  void Urge(pid_t pid, MonoTime now) { entries_[pid] = {now, now}; }
  void Postpone(pid_t pid, MonoTime now) {
    Entry& entry = entries_.at(pid);
    entry.due = now + std::clamp((now - entry.since) / 4, shortest_pause_, longest_pause_);
  }
  void Remove(pid_t pid) { entries_.erase(pid); }

  std::vector<pid_t> Due(MonoTime now) const {
    std::vector<pid_t> due;
    for (const auto& [pid, entry] : entries_) {
      if (entry.due <= now) due.push_back(pid);
    }
    return due;
  }

 private:
  struct Entry {
    MonoTime since;
    MonoTime due;
  };

  const Duration shortest_pause_;
  const Duration longest_pause_;
  absl::flat_hash_map<pid_t, Entry> entries_;
};

}  // namespace profd
