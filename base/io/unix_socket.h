#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <vector>

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// Where this user's daemon listens unless it is told otherwise: $PROFD_SOCKET, else the system's
// socket for root, else a private path.
std::string DefaultSocketPath();

// Where a client looks, in order: the default, then the system's socket.
std::vector<std::string> SocketSearchPaths();

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path);

// On failure of these two, errno says why.
bool ConnectSocket(const ScopedFd& socket, const sockaddr_un& address);
std::optional<ucred> PeerCredentials(int connection);

// Connects to a daemon that root or this user runs. The code is NOT_FOUND if nothing is at `path`,
// and UNAVAILABLE if a socket is there that nothing listens on.
absl::StatusOr<ScopedFd> ConnectToDaemon(const std::string& path);

}  // namespace profd
