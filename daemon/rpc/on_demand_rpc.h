#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/options.h"
#include "daemon/rpc/rpc.h"

namespace profd {

// Runs an RpcServer only while it has clients, because gRPC's timers wake several times a second
// even when none is set. Once they have gone, what was cached for them goes too. One that listens
// for TLS runs all the time. To be used from one thread.
class OnDemandRpc {
 public:
  explicit OnDemandRpc(Api& api) : api_(api) {}

  absl::Status Listen(const TlsOptions& tls);
  // Where it listens for TLS, or "".
  std::string tls_address() const { return server_ != nullptr ? server_->tls_address() : ""; }

  absl::Status Serve(ScopedFd connection, const Caller& caller);
  // Stops the server if it has been without clients for a moment. Returns how soon to call again.
  std::optional<Duration> Tend();

 private:
  // gRPC does not say when it closes one.
  struct Connection {
    int fd = -1;
    ino_t inode = 0;
  };

  Api& api_;
  // Never any while it listens.
  int unreleased_starts_ = 0;
  bool listens_ = false;
  std::vector<Connection> connections_;
  MonoTime next_check_;
  // Of the last server, whose last call may take a while to notice that its client has gone.
  std::future<void> stopped_;
  std::unique_ptr<RpcServer> server_;
};

}  // namespace profd
