#include "daemon/service/systemd.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

namespace profd {

absl::StatusOr<InheritedSockets> TakeInheritedSockets() {
  InheritedSockets sockets;
  const int count = sd_listen_fds(/*unset_environment=*/1);
  for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; ++fd) {
    ScopedFd& slot = sd_is_socket(fd, AF_UNIX, 0, -1) > 0 ? sockets.grpc : sockets.http;
    if (slot || sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, /*listening=*/1) <= 0) {
      return absl::InvalidArgumentError(
          "socket activation may pass one Unix socket, and one TCP socket for HTTP. Check that "
          "profd.socket has ListenStream= for those alone, and Accept=no");
    }
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    slot.Reset(fd);
  }
  return sockets;
}

void NotifyManager(const std::string& state) { sd_notify(/*unset_environment=*/0, state.c_str()); }

std::optional<Duration> WatchdogInterval() {
  uint64_t limit_us = 0;
  if (sd_watchdog_enabled(/*unset_environment=*/0, &limit_us) <= 0) return std::nullopt;
  return std::chrono::microseconds(limit_us / 3);
}

}  // namespace profd
