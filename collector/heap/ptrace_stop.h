#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>

namespace profd {

// Why a seized thread is stopped. It is read without wait(), which could take a child's exit status
// from whoever launched it.
struct PtraceStop {
  // A PTRACE_EVENT_*, or 0 if a signal is about to be delivered.
  int event = 0;
  int signal = 0;

  // Empty while the thread runs.
  static std::optional<PtraceStop> Of(pid_t tid) {
    siginfo_t info{};
    if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0) return std::nullopt;
    const bool is_event = info.si_code > 0xff && (info.si_code & 0xff) == info.si_signo;
    return PtraceStop{is_event ? info.si_code >> 8 : 0, info.si_signo};
  }

  // Lets the thread go, with its signal.
  void Detach(pid_t tid) const {
    ptrace(PTRACE_DETACH, tid, nullptr, static_cast<intptr_t>(event == 0 ? signal : 0));
  }
};

}  // namespace profd
