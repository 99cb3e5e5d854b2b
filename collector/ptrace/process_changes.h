#pragma once

#include <absl/container/flat_hash_set.h>

#include <vector>

#include "collector/ptrace/event_queue.h"
#include "collector/threads/pace.h"
#include "collector/threads/thread_files.h"

namespace profd {

// Finds the execs, mappings and children that perf would announce, by comparing /proc with what it
// held before. What comes and goes between two looks is missed.
class ProcessChanges {
 public:
  // Both must outlive it.
  ProcessChanges(const ProcDir& process, EventQueue& events) : process_(process), events_(events) {}

  // Takes the process as it is, and announces nothing.
  void StartAttached(const ThreadStat& stat);
  // Announces a new child, and what it has become since its fork.
  void StartForked(pid_t parent, const ThreadStat& stat);

  // `stat` is of any thread. Returns whether the program is no longer the same, or not yet whole.
  bool NoticeExec(const ThreadStat& stat, MonoTime time);
  // The process may have mapped something: it has, at least, faulted a page in.
  void SuspectMappings() { suspects_mappings_ = true; }
  // Looks if that is suspected and affordable, and always if `pc` lies in no known code.
  void NoticeMappings(MonoTime time, std::optional<VirtualAddress> pc = std::nullopt);
  std::vector<pid_t> NewChildren();

 private:
  void ReadMappings(MonoTime time, bool announce);

  const ProcDir& process_;
  EventQueue& events_;
  std::pair<VirtualAddress, VirtualAddress> program_;
  // The executable ones, by address.
  std::vector<MapsEntry> mappings_;
  bool suspects_mappings_ = false;
  Pace mappings_pace_{/*parts=*/25};
  absl::flat_hash_set<pid_t> children_;
};

}  // namespace profd
