#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/scoped_fd.h"
#include "base/status.h"
#include "collector/proc/maps.h"

namespace profd {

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

// One process's directory in /proc. It stays bound to that process: once the process is gone every
// read fails, even if its id is used again. Copies share the descriptor. Thread-safe.
class ProcDir {
 public:
  // `id` names a process or any of its threads. NOT_FOUND if there is none.
  static absl::StatusOr<ProcDir> Open(pid_t id);
  // For an id that was a process's a while ago. Empty if it has gone, or if a thread has the id
  // now.
  static std::optional<ProcDir> OpenIfProcess(pid_t pid);

  pid_t pid() const { return pid_; }
  int fd() const { return fd_->get(); }

  // For the entries whose read the process can stall: all that show its memory, and "stat".
  absl::StatusOr<std::string> ReadGuarded(const std::string& path,
                                          size_t most_bytes = size_t{1} << 20) const;

  absl::StatusOr<ProcStatus> Status() const;
  absl::StatusOr<ProcStatus> ThreadStatus(pid_t tid) const;
  absl::StatusOr<std::vector<MapsEntry>> Maps() const;
  // The process's root directory, opened with O_PATH.
  absl::StatusOr<ScopedFd> OpenRoot() const;

  // These are empty once the process or the thread is gone.
  std::vector<pid_t> Threads() const;
  // Far cheaper than the list.
  size_t ThreadCount() const;
  std::vector<pid_t> Children() const;
  std::string ThreadName(pid_t tid) const;
  std::string CommandLine() const;
  // To a clock tick, rounded down.
  std::optional<MonoTime> StartTime() const;

  // True once no thread of it runs any more, whether or not its parent has waited for it.
  bool HasExited() const;

  // The path to an entry that describes the process's memory or files, such as "maps" or "exe",
  // relative to fd(). It goes through another thread if the first one has exited.
  std::string LivePath(const std::string& entry) const;

 private:
  ProcDir(pid_t pid, ScopedFd fd)
      : pid_(pid), fd_(std::make_shared<const ScopedFd>(std::move(fd))) {}

  pid_t pid_;
  std::shared_ptr<const ScopedFd> fd_;
};

}  // namespace profd
