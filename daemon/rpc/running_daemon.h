#pragma once

#include <sys/types.h>

#include <string>

#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

// Another profd, which answers on a Unix socket. Each call makes a connection of its own.
class RunningDaemon {
 public:
  explicit RunningDaemon(std::string socket) : socket_(std::move(socket)) {}

  absl::StatusOr<v1::GetStatusResponse> Status() const;
  absl::StatusOr<v1::AttachResponse> Attach(pid_t pid, bool no_children) const;
  // For a window that is over.
  absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request) const;

  const std::string& socket() const { return socket_; }

 private:
  std::string socket_;
};

}  // namespace profd
