#pragma once

#include <sys/types.h>

#include <vector>

#include "daemon/access/client_quota.h"

namespace profd {

// Holds to a limit the connections that are handed to gRPC, which does not tell when it closes one.
// A connection is open for as long as its descriptor names the same socket. For one thread.
class HandedConnections {
 public:
  explicit HandedConnections(const ClientLimit& limit) : quota_(limit) {}

  // RESOURCE_EXHAUSTED at the limit.
  absl::Status Add(int fd, const Caller& caller);
  void ForgetClosed();
  // These two still count those that have closed, until they are forgotten.
  bool empty() const { return connections_.empty(); }
  bool MayHaveAny(const Caller& caller) const;
  // Shuts down those that are open, so that no read or write waits on them.
  void BreakAll() const;

 private:
  struct Connection {
    int fd;
    ino_t socket;
    Caller caller;
    ClientQuota::Place place;
  };

  ClientQuota quota_;
  std::vector<Connection> connections_;
  MonoTime all_checked_;
};

}  // namespace profd
