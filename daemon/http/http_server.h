#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "daemon/api.h"
#include "daemon/http/gate.h"
#include "daemon/settings/address.h"

struct MHD_Daemon;

namespace profd {

// Serves the routes, with a thread for each connection: a scraper holds one open for each target.
// Thread-safe.
class HttpServer {
 public:
  // With no `socket`, it listens at the options' address.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Api& api, const HttpOptions& options,
                                                           ScopedFd socket);
  ~HttpServer();

  std::string address() const { return address_.ToString(); }

  absl::StatusOr<HttpGate> GateFor(const HttpOptions& options) const {
    return HttpGate::Create(options, address_.is_loopback());
  }
  void set_gate(HttpGate gate);

  // A connection counts against its origin, until a request shows that it is an operator's.
  struct Connection {
    ClientId client;
    ClientQuota::Place place;
  };

  // Null if it was refused, and has been told so.
  std::unique_ptr<Connection> Accept(int socket);
  HttpResponse Answer(const HttpRequest& request, Connection& connection);

 private:
  HttpServer(Api& api, const ListenAddress& address) : api_(api), address_(address) {}

  Api& api_;
  const ListenAddress address_;
  ClientQuota connections_{kConnectionLimit};
  std::mutex mutex_;
  std::shared_ptr<const HttpGate> gate_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace profd
