#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/io/scoped_fd.h"
#include "base/status.h"
#include "collector/process.h"

namespace profd {

// A live process, read through its directory in /proc. Copies share the descriptor.
class ProcDir final : public Process {
 public:
  // `id` names a process or any of its threads. NOT_FOUND if there is none.
  static absl::StatusOr<ProcDir> Open(pid_t id);

  pid_t pid() const override { return pid_; }
  int fd() const { return fd_->get(); }

  // The text of an entry of the process, or of one of its threads. Empty if it cannot be read.
  std::string Read(const std::string& path) const;
  std::string ReadOfThread(pid_t tid, const std::string& entry) const;
  // For the entries whose read the process can stall: all that show its memory, and "stat".
  absl::StatusOr<std::string> ReadGuarded(const std::string& path,
                                          size_t max_bytes = size_t{1} << 20) const;

  absl::StatusOr<ProcStatus> Status() const override;
  absl::StatusOr<ProcStatus> ThreadStatus(pid_t tid) const override;
  absl::StatusOr<std::vector<MapsEntry>> Maps() const override;
  absl::StatusOr<ScopedFd> OpenRoot() const override;
  std::vector<pid_t> Threads() const override;
  size_t ThreadCount() const override;
  std::vector<pid_t> Children() const override;
  std::string ThreadName(pid_t tid) const override;
  std::string CommandLine() const override;
  std::optional<MonoTime> StartTime() const override;
  bool HasExited() const override;
  const ProcDir* proc_dir() const override { return this; }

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
