#include "daemon/access/handed_connections.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/io/target_file.h"

namespace profd {
namespace {

constexpr auto kCheckAllEvery = std::chrono::seconds(1);

// The number may by now be that of a target's file.
ino_t SocketAt(int fd) {
  const struct stat info = CachedInfo(fd);
  return S_ISSOCK(info.st_mode) ? info.st_ino : 0;
}

}  // namespace

absl::Status HandedConnections::Add(int fd, const Caller& caller) {
  const ClientId client = ClientId::Of(caller);
  if (Now() - all_checked_ > kCheckAllEvery) ForgetClosed();
  std::erase_if(connections_, [&](const Connection& it) {
    return ClientId::Of(it.caller) == client && SocketAt(it.fd) != it.socket;
  });
  ASSIGN_OR_RETURN(ClientQuota::Place place, quota_.Take(client));
  connections_.push_back({fd, SocketAt(fd), caller, std::move(place)});
  return {};
}

void HandedConnections::ForgetClosed() {
  all_checked_ = Now();
  std::erase_if(connections_, [](const Connection& it) { return SocketAt(it.fd) != it.socket; });
}

bool HandedConnections::MayHaveAny(const Caller& caller) const {
  return std::ranges::count(connections_, caller, &Connection::caller) > 0;
}

void HandedConnections::BreakAll() const {
  for (const Connection& connection : connections_) {
    if (SocketAt(connection.fd) == connection.socket) shutdown(connection.fd, SHUT_RDWR);
  }
}

}  // namespace profd
