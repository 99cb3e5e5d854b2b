#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The daemon's Unix socket. Anyone may connect to root's, which serves each by their credentials.
// Another user's is for that user and root alone.
class Listener {
 public:
  // Replaces a stale socket, and removes its own at the end. ALREADY_EXISTS if a daemon answers.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& path);
  // For a socket whose file is the service manager's.
  static std::unique_ptr<Listener> Inherit(ScopedFd socket);
  ~Listener();

  // A non-blocking connection. Empty if none is waiting.
  ScopedFd Accept();

  int fd() const { return socket_.get(); }
  const std::string& path() const { return path_; }

 private:
  Listener(std::string path, ScopedFd socket, ino_t inode)
      : path_(std::move(path)), socket_(std::move(socket)), inode_(inode) {}

  std::string path_;
  ScopedFd socket_;
  // Of the file to remove, or 0.
  ino_t inode_;
};

}  // namespace profd
