#pragma once

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <functional>

#include "base/io/scoped_fd.h"

namespace profd {

// A BPF program that runs the tick probes for another perf event than the clock. Thread-safe.
struct ProbeProgram {
  // From then on, a record of what the process's probe has read precedes each of the event's
  // samples. If that fails, the samples come alone.
  void ApplyTo(const ScopedFd& event) const {
    ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program.get());
  }

  ScopedFd program;
  // Names the event through which it writes on a CPU.
  std::function<void(int cpu, const ScopedFd& event)> set_output;
};

}  // namespace profd
