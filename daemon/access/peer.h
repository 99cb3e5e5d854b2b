#pragma once

#include <optional>

#include "daemon/access/client_quota.h"

// Who is at the other end of a connection, as the kernel tells it. Root and the daemon's own user
// reach everything. A daemon that runs as root also serves others: the group profd with everything,
// and the rest with their own processes. The caller is empty for a peer that gets nothing.
namespace profd {

std::optional<Caller> UnixPeer(int connection);

// For TCP over loopback. The kernel has only the user, so the groups are those of the account.
std::optional<Caller> LoopbackPeer(int connection);

// Whom a TCP connection counts against before it has sent a request. It looks up no account.
ClientId OriginOf(int connection);

}  // namespace profd
