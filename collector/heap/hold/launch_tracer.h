#pragma once

#include <absl/functional/function_ref.h>
#include <linux/filter.h>

#include <atomic>
#include <vector>

#include "collector/heap/hold/tracee.h"

namespace profd {

// A command's only thread, stopped.
struct ParkedThread {
  Tracee tracee;
  // The seccomp filters that it has installed while it was traced.
  std::vector<std::vector<sock_filter>> filters;
};

// Traces a command that has yet to exec, so that each program it runs can be hooked before its
// first allocation. It stays while the program could be a wrapper that execs another: until that
// starts a thread, makes a call that a tracer could change, or has run for a while. For use inside
// RunAsTracer.
//
// `on_traced` is called once, when the command may be released. `on_program` is called with the
// only thread stopped, as a new program is loaded, until it returns true.
void TraceLaunch(const ProcDir& process, const std::atomic<bool>& stopping,
                 absl::FunctionRef<void()> on_traced,
                 absl::FunctionRef<bool(const ParkedThread&)> on_program);

}  // namespace profd
