#include "daemon/listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <chrono>
#include <thread>

#include "base/io/unix_socket.h"

namespace profd {
namespace {

constexpr auto kPause = std::chrono::milliseconds(10);

absl::Status CannotListen(const std::string& path, int error = errno) {
  const absl::Status status = ErrnoError("cannot listen at " + path, error);
  return {status.code(), std::string(status.message()) + ". Name another path with --socket"};
}

ino_t InodeAt(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 ? info.st_ino : 0;
}

// A descriptor that a client sends gets closed by whoever reads, and a close can be made to wait.
// Connections inherit this setting, which Linux has since 6.16.
void RefuseDescriptors(const ScopedFd& socket) {
  constexpr int kPassRights = 83;
  const int off = 0;
  setsockopt(socket.get(), SOL_SOCKET, kPassRights, &off, sizeof(off));
}

// Keeps two daemons that start together from each taking the other's socket for a stale one. Anyone
// can lock a shared directory, so this gives up after a while.
ScopedFd LockDirectory(const std::string& directory) {
  ScopedFd lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; lock && tries < 50 && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    std::this_thread::sleep_for(kPause);
  }
  return lock;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(path));
  const size_t slash = path.rfind('/');
  const std::string directory = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  const bool serves_others = geteuid() == 0;
  if (mkdir(directory.c_str(), 0700) == 0) {
    if (serves_others) chmod(directory.c_str(), 0755);
  } else if (errno != EEXIST) {
    return CannotListen(path);
  }
  const ScopedFd lock = LockDirectory(directory);

  absl::Status previous = ConnectToDaemon(path).status();
  if (previous.ok()) {
    return absl::AlreadyExistsError("a daemon is already listening at " + path +
                                    ". Use it with profctl, or name another path with --socket");
  }
  if (absl::IsUnavailable(previous) && unlink(path.c_str()) != 0) return CannotListen(path);
  if (!absl::IsUnavailable(previous) && !absl::IsNotFound(previous)) return previous;

  // The file takes the socket's mode, less the umask.
  ScopedFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const mode_t mask = umask(0);
  const bool bound =
      fd && fchmod(fd.get(), serves_others ? 0666 : 0600) == 0 &&
      bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  umask(mask);
  if (bound) RefuseDescriptors(fd);
  if (!bound || listen(fd.get(), SOMAXCONN) != 0) return CannotListen(path);
  return std::unique_ptr<Listener>(new Listener(path, std::move(fd), InodeAt(path)));
}

std::unique_ptr<Listener> Listener::Inherit(ScopedFd socket) {
  RefuseDescriptors(socket);
  sockaddr_un address{};
  socklen_t size = sizeof(address) - 1;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return std::unique_ptr<Listener>(new Listener(address.sun_path, std::move(socket), 0));
}

Listener::~Listener() {
  if (inode_ != 0 && InodeAt(path_) == inode_) unlink(path_.c_str());
}

ScopedFd Listener::Accept() {
  ScopedFd connection(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  // The connection stays queued, and would wake the caller again at once.
  if (!connection && (errno == EMFILE || errno == ENFILE)) std::this_thread::sleep_for(kPause);
  return connection;
}

}  // namespace profd
