#pragma once

#include <memory>

#include "base/scoped_fd.h"
#include "daemon/profiler.h"

// The daemon's side of gRPC, whose slow headers stay out of all its other files.
namespace profd {

// Serves the API, health checks and reflection on the connections that it is handed. When it is
// destroyed, calls in progress get a moment to finish.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Profiler& profiler);
  virtual ~RpcServer() = default;

  virtual void Serve(ScopedFd connection) = 0;
};

// Asks the daemon at the other end of `connection` to attach to a process.
absl::StatusOr<v1::AttachResponse> AttachThrough(ScopedFd connection, pid_t pid);

}  // namespace profd
