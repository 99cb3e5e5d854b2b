#pragma once

#include <linux/perf_event.h>

#include <cerrno>

#include "base/io/scoped_fd.h"
#include "collector/sampler.h"

namespace profd {

// The attributes of profd's events. All start disabled, and write the layouts that record.h reads.

// Counts nothing and takes no samples.
perf_event_attr SilentAttributes();
// Samples CPU time, with the kernel's frames, the user-mode registers and a copy of the stack.
perf_event_attr SamplingAttributes(const SamplerConfig& config, bool sample_kernel);
// Takes such a sample, of user mode only, whenever the instruction at `address` is about to run.
perf_event_attr BreakpointAttributes(VirtualAddress address, uint32_t stack_copy_bytes);
// Carries the records that a BPF program writes.
perf_event_attr BpfOutputAttributes();
// Writes a sample when a BPF program says so, with its period as the raw data.
perf_event_attr BpfSampleAttributes(const SamplerConfig& config);
// Adds records of executable mappings, forks, execs, names and exits.
void AddProcessRecords(perf_event_attr& attributes);

// The error for an event on whatever runs on such a CPU.
inline constexpr int kCpuIsOffline = ENODEV;

// `tid` is -1 for whatever runs on the CPU. If the result is empty, errno says why.
ScopedFd OpenPerfEvent(perf_event_attr attributes, pid_t tid, int cpu);

// An event's totals, those of its inherited copies included.
struct EventTotals {
  // The number of events. The clock counts nanoseconds of CPU time.
  int64_t count = 0;
  // Always 0 before Linux 6.0.
  uint64_t lost_records = 0;

  Duration cpu_time() const { return Duration(count); }
  EventTotals& operator+=(const EventTotals& other) {
    count += other.count;
    lost_records += other.lost_records;
    return *this;
  }
};
EventTotals ReadTotals(const ScopedFd& event);
bool CountsLostRecords(const ScopedFd& event);

}  // namespace profd
