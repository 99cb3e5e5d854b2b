#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/seccomp_filter.h"
#include "collector/proc/proc_dir.h"

namespace profd {

struct FilterReading {
  // What was read is here even if not all could be.
  std::vector<SeccompFilter> filters;
  absl::Status status;
};

// Which threads of a process are under seccomp. Any of them may be the one to start the agent.
class SeccompCheck {
 public:
  // Stops no thread.
  explicit SeccompCheck(const ProcDir& process);

  // Strict mode forbids even the agent's clock.
  absl::Status RefuseStrictMode() const;

  // Stops each thread that has any for a moment, when it will not notice.
  FilterReading Read(const ProcDir& process) const;

  // Reads the filters, and refuses unless they allow each of `calls` from the code at `caller`.
  // A filter that cannot be read is refused unless `trust_unread`.
  absl::Status Verify(const ProcDir& process, const std::vector<agent::ScriptStep>& calls,
                      VirtualAddress caller, bool trust_unread) const;

  // Whether a thread has installed a filter since.
  bool IsOutdated(const ProcDir& process) const;

 private:
  bool strict_ = false;
  // For the threads that have any.
  std::map<pid_t, int> filter_counts_;
};

}  // namespace profd
