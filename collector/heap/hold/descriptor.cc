#include "collector/heap/hold/descriptor.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/io/target_file.h"
#include "base/proc_text.h"

namespace profd {
namespace {

constexpr unsigned kMemoryDevices = 1;

int Option(const ScopedFd& socket, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(socket.get(), SOL_SOCKET, name, &value, &size);
  return value;
}

bool HasLimit(const ScopedFd& socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    timeval timeout{};
    socklen_t size = sizeof(timeout);
    if (getsockopt(socket.get(), SOL_SOCKET, option, &timeout, &size) != 0 || timeout.tv_sec != 0 ||
        timeout.tv_usec != 0) {
      return true;
    }
  }
  return Option(socket, SO_RCVLOWAT) != 1;
}

}  // namespace

Descriptor Descriptor::Of(const ProcDir& process, int descriptor) {
  const std::string number = std::to_string(descriptor);
  const ScopedFd handle(
      openat(process.fd(), process.LivePath("fd/" + number).c_str(), O_PATH | O_CLOEXEC));
  const struct stat info = CachedInfo(handle.get());
  if (!S_ISSOCK(info.st_mode) && !S_ISFIFO(info.st_mode) && !S_ISCHR(info.st_mode)) return {};
  const std::string details = process.Read(process.LivePath("fdinfo/" + number));
  const bool blocks = (StatusNumber(details, "flags", 8) & O_NONBLOCK) == 0;
  if (!S_ISSOCK(info.st_mode)) {
    const bool is_endless = S_ISCHR(info.st_mode) && major(info.st_rdev) == kMemoryDevices;
    return {is_endless ? kEndless : kStream, blocks};
  }
  const ScopedFd pidfd(syscall(SYS_pidfd_open, process.pid(), 0));
  const ScopedFd socket(syscall(SYS_pidfd_getfd, pidfd.get(), descriptor, 0));
  return {Option(socket, SO_TYPE) == SOCK_STREAM ? kStream : kWhole, blocks, HasLimit(socket)};
}

}  // namespace profd
