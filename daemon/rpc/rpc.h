#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/io/scoped_fd.h"
#include "daemon/api.h"
#include "daemon/options.h"

// The daemon's side of gRPC, whose slow headers stay out of the files that include this one.
namespace profd {

// Serves the API, health checks and reflection, on the Unix connections that it is handed and over
// TLS. When it is destroyed, calls in progress get a moment to finish. To be used from one thread.
//
// Unless it listens for TLS, gRPC runs only while it has clients, because its timers wake several
// times a second even when none is set. Once they have gone, what was cached for them goes too.
class RpcServer {
 public:
  explicit RpcServer(Api& api);
  ~RpcServer();

  absl::Status Listen(const TlsOptions& tls);
  // Where it listens for TLS, or "".
  std::string tls_address() const;

  absl::Status Serve(ScopedFd connection, const Caller& caller);
  // Stops gRPC if it has been without clients for a moment. Returns how soon to call again.
  std::optional<Duration> Tend();

 private:
  class Pool;

  absl::Status Start(const TlsOptions& tls);

  Api& api_;
  // gRPC's threads outlast a pool, until each start is matched by a shutdown. That can take until
  // 10 s after the last write to a slow client, and holds up a start. Never any while it listens.
  int unreleased_starts_ = 0;
  MonoTime next_check_;
  // Of the last pool, whose last call may take a while to notice that its client has gone.
  std::future<void> stopped_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace profd
