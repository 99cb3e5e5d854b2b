#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collector/host.h"
#include "engine/process_group.h"

namespace profd {

// Whose one program is, and which group it counts under. A fork has a copy of its parent's.
// Owned by the ingest thread.
class Identity {
 public:
  // For a process that is attached.
  Identity(const Host& host, ProcessKey key, const Process& process);

  // For the program that the process has gone on to. `process` is null if it has since exited.
  Identity AfterExec(ProcessKey key, pid_t pid, const std::string& name,
                     const Process* process) const;
  // /proc is read late, and may then have described the next program, which began at this time.
  void NoteReplacement(MonoTime time);

  // The program's memory is read late too, and names may have been copied from the next one's.
  void RestrictUnlessOwnerIsThatOf(const Identity& next) {
    if (owner_ != next.owner_) owner_.reset();
  }

  // Empty if only privilege reaches it, now or at any earlier look. `process` is null once it has
  // ended.
  std::optional<Owner> CheckOwner(const Process* process);

  const std::shared_ptr<const ProcessGroup>& group() const { return group_; }

 private:
  struct Reading {
    MonoTime time;
    bool was_too_late = false;
  };

  void ReadOwner(const Process* process);

  const Host* host_;
  std::shared_ptr<const ProcessGroup> group_;
  std::optional<Owner> owner_;
  // Shared with forks.
  std::shared_ptr<Reading> reading_;
};

}  // namespace profd
