#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/io/scoped_fd.h"
#include "base/status.h"

// The service manager's protocols. Without one, these do nothing.
namespace profd {

// Listening sockets from socket activation. Either may be empty.
struct InheritedSockets {
  ScopedFd grpc;
  ScopedFd http;
};

// To be called once, before any fork or thread. A Unix socket is for gRPC, and a TCP one for HTTP.
absl::StatusOr<InheritedSockets> TakeInheritedSockets();

// Such as "READY=1".
void NotifyManager(const std::string& state);

// How often it wants "WATCHDOG=1".
std::optional<Duration> WatchdogInterval();

}  // namespace profd
