#include "engine/tracking/mappings/exit_alarm.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include <array>

namespace profd {

ExitAlarm::ExitAlarm() : exits_(epoll_create1(EPOLL_CLOEXEC)) {}

ScopedFd ExitAlarm::Watch(pid_t pid) const {
  ScopedFd process(syscall(SYS_pidfd_open, pid, 0));
  epoll_event once{.events = EPOLLIN | EPOLLONESHOT};
  epoll_ctl(exits_.get(), EPOLL_CTL_ADD, process.get(), &once);
  return process;
}

void ExitAlarm::Silence() const {
  std::array<epoll_event, 64> exits{};
  epoll_wait(exits_.get(), exits.data(), exits.size(), 0);
}

}  // namespace profd
