// Commands with which the program confines itself.

#include <unistd.h>

#include <thread>

#include "tests/heap/filters.h"
#include "tests/heap/target.h"

namespace profd::target {

bool RunSeccompCommand(const Command& command) {
  using testing::Filter;
  constexpr uint32_t kKill = SECCOMP_RET_KILL_PROCESS;
  bool installed = true;
  if (command.word == "forbid-memfd") {
    installed = Filter().On({SYS_memfd_create}, kKill).Install();
  } else if (command.word == "forbid-memfd-in-thread") {
    std::thread([] {
      Require(Filter().On({SYS_memfd_create}, kKill).Install(), "seccomp");
      Say("thread confined");
      pause();
    }).detach();
  } else if (command.word == "forbid-restart") {
    installed = Filter().On({SYS_restart_syscall}, kKill).Install();
  } else if (command.word == "forbid-madvise") {
    installed = Filter().On({SYS_madvise}, kKill).Install();
  } else if (command.word == "container") {
    installed = Filter().DenyPrivileged(SECCOMP_RET_ERRNO | EPERM).Install();
  } else if (command.word == "write-xor-execute") {
    installed = Filter().DenyWriteExecute(kKill).Install();
  } else if (command.word == "only-io") {
    installed = Filter()
                    .On({SYS_read, SYS_write, SYS_brk, SYS_exit_group}, SECCOMP_RET_ALLOW)
                    .Install(kKill);
  } else if (command.word == "strict-mode") {
    installed = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
  } else {
    return false;
  }
  Require(installed, "seccomp");
  return true;
}

}  // namespace profd::target
