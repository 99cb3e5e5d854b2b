#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The entries that make a command load the gate library. It lies in a directory of this user's and
// stays there, because the command's descendants load it too, whether or not profd still runs.
absl::StatusOr<std::vector<std::string>> GateEnvironment();

// Whether `command`, a path or a name on PATH, would load no library.
bool IsStaticCommand(const std::string& command);

// Where one process waits, after each exec, before its program has run at all.
class LaunchGate {
 public:
  static absl::StatusOr<std::unique_ptr<LaunchGate>> Create(pid_t pid);
  ~LaunchGate();

  // Readable while the process waits.
  int fd() const { return fifo_.get(); }

  void Release();

 private:
  explicit LaunchGate(std::string path) : path_(std::move(path)) {}

  absl::Status Renew();

  std::string path_;
  ScopedFd fifo_;
};

}  // namespace profd
