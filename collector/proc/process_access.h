#pragma once

#include <memory>

#include "collector/proc/proc_dir.h"

namespace profd {

// How to reach a process's files. It outlasts the process, whose last lines are read late.
struct ProcessAccess {
  // Null if the process had gone by the time that profd learnt of it.
  std::shared_ptr<const Process> process;
  std::shared_ptr<const ScopedFd> root;
  pid_t inner_pid = 0;
  uid_t user = 0;

  // Reads all but `process` again, if the process is still there.
  void Refresh();

  // Null too if the process is scripted.
  const ProcDir* proc_dir() const { return process != nullptr ? process->proc_dir() : nullptr; }
  int root_fd() const { return root != nullptr ? root->get() : -1; }
};

}  // namespace profd
