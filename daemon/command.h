#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The command of launch mode. It is forked at once and held before its exec, so that it inherits
// none of profd's threads, limits or signal settings, and is sampled from its first instruction.
// If it is never released, it exits without running.
class Command {
 public:
  // profd must have one thread.
  static absl::StatusOr<std::unique_ptr<Command>> Hold(const std::vector<std::string>& arguments);

  // Returns once it has exec'd, or failed to.
  absl::Status Release();

  pid_t pid() const { return pid_; }
  // Readable once it has exited.
  int exit_fd() const { return exit_fd_.get(); }
  // Waits for it, and returns its status as a shell would.
  int Wait() const;

 private:
  Command() = default;

  std::string program_;
  pid_t pid_ = 0;
  ScopedFd exit_fd_;
  // A byte on it releases the command. It answers with an error number, or closes it by its exec.
  ScopedFd channel_;
};

}  // namespace profd
