#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/tracking/target_facts.h"
#include "profile/store/sample_store.h"

namespace profd {

// How much of a window the stored samples of some targets cover. Any time for which a process was
// not watched is either cut from the window or told in a note.
class Coverage {
 public:
  // Which of a process's rounds of watching the window is to hold.
  enum class Rounds { kAll, kLatest };

  Coverage(TimeRange asked, Rounds wanted) : asked_(asked), wanted_(wanted) {}

  // The programs of one process come in time order. `rounds` are the times in which this one was
  // watched, in order, or nothing if it is not expected to have samples.
  void Add(const TargetFacts& target, const SampleStore::History& history,
           const std::optional<std::vector<TimeRange>>& rounds);
  // For one that the caller may not see.
  void Withhold(const TargetFacts& target);

  // What was asked for, cut to what was watched and is still stored. Empty without targets.
  TimeRange window() const;
  // Whether any target was watched in it.
  bool was_watched() const { return Watched().has_value(); }
  // The samples that have left, of the group that lost any from the window.
  uint64_t aged_out() const;
  // Sentences on what is missing.
  std::vector<std::string> Notes() const;

 private:
  struct Cut {
    std::string name;
    SampleStore::History history;
  };

  // Across its execs, and across a detach and a new attach.
  struct Process {
    std::string name;
    TimeRange life;
    MonoTime complete_since;
    // Those that overlap the window that was asked for.
    std::vector<TimeRange> rounds;
    // Whether an exec interrupted its last round, so that the next is the same one.
    bool round_goes_on = false;
  };

  void AddRounds(const TargetFacts& target, MonoTime complete_since,
                 std::span<const TimeRange> rounds);
  // From the first to the last of the wanted rounds, or only of their parts that are `stored`.
  std::optional<TimeRange> Watched(bool stored = false) const;
  std::vector<Cut> CutsInWindow() const;
  void NoteUnwatchedTime(std::vector<std::string>& notes) const;

  TimeRange asked_;
  Rounds wanted_;
  std::vector<Process> processes_;
  // The index of each that has not exited.
  absl::flat_hash_map<pid_t, size_t> by_pid_;
  TimeRange covered_{.from = MonoTime::max(), .until = {}};
  absl::flat_hash_set<GroupKey> group_;
  absl::flat_hash_map<GroupKey, Cut> cuts_;
  absl::flat_hash_map<GroupKey, uint64_t> withheld_;
};

}  // namespace profd
