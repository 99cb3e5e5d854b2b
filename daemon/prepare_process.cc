#include "daemon/prepare_process.h"

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

namespace profd {

ScopedFd PrepareProcess(bool reloads) {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigset_t handled;
  sigemptyset(&handled);
  sigaddset(&handled, SIGINT);
  sigaddset(&handled, SIGTERM);
  // nohup has it ignored, and a blocked signal would arrive all the same.
  if (signal(SIGHUP, SIG_DFL) != SIG_IGN || reloads) {
    sigaddset(&handled, SIGHUP);
  } else {
    signal(SIGHUP, SIG_IGN);
  }
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);
  return ScopedFd(signalfd(-1, &handled, SFD_CLOEXEC));
}

}  // namespace profd
