#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collector/proc/cgroup.h"
#include "collector/proc/owner.h"
#include "profile/store/segment.h"

namespace profd {

// See profd.v1.Series.
struct Series {
  SeriesKey key{};
  pid_t pid = 0;
  Cgroup cgroup;
  std::string service;
  std::string unit;
  std::string container;
};

// Whose one program is, and which series it counts under. A fork has a copy of its parent's.
// Owned by the ingest thread.
class Identity {
 public:
  // For a process that is attached.
  Identity(ProcessKey key, const ProcDir& dir);

  // For the program that the process has gone on to. `dir` is null if it has since exited.
  Identity AfterExec(ProcessKey key, pid_t pid, const std::string& name, const ProcDir* dir) const;
  // /proc is read late, and may then have described the next program, which began at this time.
  void NoteReplacement(MonoTime time);

  // Empty if only privilege reaches it, now or at any earlier look. `dir` is null once it has
  // ended.
  std::optional<Owner> CheckOwner(const ProcDir* dir);

  const std::shared_ptr<const Series>& series() const { return series_; }

 private:
  struct Reading {
    MonoTime time;
    bool was_too_late = false;
  };

  void ReadOwner(const ProcDir* dir);

  std::shared_ptr<const Series> series_;
  std::optional<Owner> owner_;
  // Shared with forks.
  std::shared_ptr<Reading> reading_;
};

}  // namespace profd
