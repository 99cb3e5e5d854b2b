#pragma once

#include <memory>

#include "base/io/scoped_fd.h"
#include "daemon/api.h"
#include "daemon/options.h"

// The daemon's side of gRPC, whose slow headers stay out of the files that include this one.
namespace profd {

// Serves the API, health checks and reflection, on the Unix connections that it is handed and over
// TLS. When it is destroyed, calls in progress get a moment to finish. To be used from one thread.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Api& api, const TlsOptions& tls);
  virtual ~RpcServer() = default;
  // gRPC's threads outlast a server, until this has been called once for each Start. It can take
  // until 10 s after the last write to a slow client, and holds up a Start meanwhile.
  static void ReleaseLibrary();

  virtual void Serve(ScopedFd connection, const Caller& caller) = 0;
  // Where it listens for TLS, or "".
  virtual std::string tls_address() const = 0;
};

}  // namespace profd
