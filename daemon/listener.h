#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The daemon's Unix socket, which only its owner and root can use. It is removed at the end.
class Listener {
 public:
  // Replaces a stale socket. ALREADY_EXISTS if a daemon answers there.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& path);
  ~Listener();

  // A non-blocking connection. Empty if none is waiting, or if its peer is another user.
  ScopedFd Accept();

  int fd() const { return socket_.get(); }
  const std::string& path() const { return path_; }

 private:
  Listener(std::string path, ScopedFd socket);

  std::string path_;
  ScopedFd socket_;
  ino_t inode_;
};

}  // namespace profd
