#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/io/scoped_fd.h"
#include "collector/proc/maps.h"

namespace profd {

class ProcDir;

// The parts of /proc/PID/status that profd uses.
struct ProcStatus {
  char state = '?';
  pid_t process = 0;
  pid_t parent = 0;
  // The id that the task itself sees, in its own pid namespace.
  pid_t inner_id = 0;
  uid_t real_uid = 0;
  uid_t effective_uid = 0;
  int threads = 0;
  bool has_memory = false;
  uint64_t resident_bytes = 0;
  // The part of that which is neither a file nor shared.
  uint64_t anonymous_bytes = 0;
  // The thread that traces it, or 0.
  pid_t tracer = 0;
  bool has_seccomp_filter = false;
  // How often it has left a CPU to wait, and how often it was made to.
  uint64_t voluntary_switches = 0;
  uint64_t forced_switches = 0;

  // False for a kernel thread, and for a process that is exiting. One whose first thread has exited
  // shows no memory, but has other threads.
  bool has_user_code() const { return has_memory || threads > 1; }
};

// One process, live or scripted. It stays bound to that process: once the process is gone every
// call fails, even if its id is used again. Thread-safe.
class Process {
 public:
  virtual ~Process() = default;

  virtual pid_t pid() const = 0;

  virtual absl::StatusOr<ProcStatus> Status() const = 0;
  virtual absl::StatusOr<ProcStatus> ThreadStatus(pid_t tid) const = 0;
  // DEADLINE_EXCEEDED if the process stalls the call.
  virtual absl::StatusOr<std::vector<MapsEntry>> Maps() const = 0;
  // The process's root directory, opened with O_PATH.
  virtual absl::StatusOr<ScopedFd> OpenRoot() const = 0;

  // These are empty once the process or the thread is gone.
  virtual std::vector<pid_t> Threads() const = 0;
  // Far cheaper than the list.
  virtual size_t ThreadCount() const = 0;
  virtual std::vector<pid_t> Children() const = 0;
  virtual std::string ThreadName(pid_t tid) const = 0;
  virtual std::string CommandLine() const = 0;
  // To a clock tick, rounded down.
  virtual std::optional<MonoTime> StartTime() const = 0;

  // True once no thread of it runs any more, whether or not its parent has waited for it.
  virtual bool HasExited() const = 0;

  // For what only a live process has: shared memory, sockets, blocked threads and breakpoints.
  // Null if it is scripted.
  virtual const ProcDir* proc_dir() const = 0;
};

}  // namespace profd
