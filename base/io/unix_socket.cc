#include "base/io/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>

namespace profd {
namespace {

constexpr const char* kSystemSocket = "/run/profd/profd.sock";

std::string FromEnvironment(const char* name) {
  const char* value = getenv(name);
  return value == nullptr ? "" : value;
}

// `su` keeps the variable, so the directory may be another user's.
bool IsOwnDirectory(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid();
}

absl::Status ConnectError(const std::string& path, int error) {
  if (error == ENOENT) {
    return absl::NotFoundError("no daemon is listening at " + path +
                               ". Start one with `profd --pid PID`, or name its socket with "
                               "--socket");
  }
  if (error == EACCES) {
    return absl::PermissionDeniedError("the socket " + path +
                                       " is another user's. Run this as that user, or with sudo");
  }
  if (error != ECONNREFUSED) return ErrnoError("cannot connect to " + path, error);
  struct stat info{};
  if (stat(path.c_str(), &info) == 0 && !S_ISSOCK(info.st_mode)) {
    return absl::FailedPreconditionError(path + " is not a socket. Name another with --socket");
  }
  return absl::UnavailableError("the socket " + path +
                                " is stale: its daemon has gone. Start a new one with "
                                "`profd --pid PID`");
}

}  // namespace

std::string DefaultSocketPath() {
  if (std::string path = FromEnvironment("PROFD_SOCKET"); !path.empty()) return path;
  if (geteuid() == 0) return kSystemSocket;
  const std::string runtime = FromEnvironment("XDG_RUNTIME_DIR");
  if (IsOwnDirectory(runtime)) return runtime + "/profd/profd.sock";
  return "/tmp/profd-" + std::to_string(geteuid()) + "/profd.sock";
}

std::vector<std::string> SocketSearchPaths() {
  if (geteuid() == 0 || !FromEnvironment("PROFD_SOCKET").empty()) return {DefaultSocketPath()};
  return {DefaultSocketPath(), kSystemSocket};
}

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return absl::InvalidArgumentError("a socket's path must have 1 to 107 bytes, and '" + path +
                                      "' does not. Name another with --socket");
  }
  path.copy(address.sun_path, path.size());
  return address;
}

bool ConnectSocket(const ScopedFd& socket, const sockaddr_un& address) {
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

std::optional<ucred> PeerCredentials(int connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

absl::StatusOr<ScopedFd> ConnectToDaemon(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(path));
  ScopedFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) return ErrnoError("cannot create a socket");
  if (!ConnectSocket(fd, address)) return ConnectError(path, errno);
  // Anyone can create a path under /tmp first, and answer in the daemon's name.
  const std::optional<ucred> peer = PeerCredentials(fd.get());
  if (!peer) return ErrnoError("cannot tell who listens at " + path);
  if (geteuid() != 0 && peer->uid != 0 && peer->uid != geteuid()) {
    return absl::PermissionDeniedError("user " + std::to_string(peer->uid) + " listens at " + path +
                                       ", not you or root. Name another socket with --socket");
  }
  return fd;
}

}  // namespace profd
