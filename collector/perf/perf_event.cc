#include "collector/perf/perf_event.h"

#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>

#include <array>
#include <ctime>

#include "arch/machine.h"

namespace profd {

perf_event_attr SilentAttributes() {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.sample_id_all = 1;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
  attributes.read_format = PERF_FORMAT_LOST;
  return attributes;
}

perf_event_attr SamplingAttributes(const SamplerConfig& config, bool sample_kernel) {
  perf_event_attr attributes = SilentAttributes();
  // Unlike the cycle counter, this timer exists in every virtual machine.
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = config.period.count();
  attributes.exclude_kernel = !sample_kernel;
  attributes.exclude_idle = 1;
  attributes.sample_type |=
      PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.exclude_callchain_user = 1;
  attributes.exclude_callchain_kernel = !sample_kernel || !config.kernel_frames;
  attributes.sample_stack_user = config.stack_copy_bytes;
  for (const SampledRegister& sampled : kSampledRegisters) {
    attributes.sample_regs_user |= uint64_t{1} << sampled.perf_number;
  }
  return attributes;
}

perf_event_attr BreakpointAttributes(VirtualAddress address, uint32_t stack_copy_bytes) {
  perf_event_attr attributes =
      SamplingAttributes({.stack_copy_bytes = stack_copy_bytes}, /*sample_kernel=*/false);
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.config = 0;
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = address;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 1;
  return attributes;
}

perf_event_attr BpfOutputAttributes() {
  perf_event_attr attributes = SilentAttributes();
  attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
  attributes.sample_period = 1;
  attributes.sample_type |= PERF_SAMPLE_RAW;
  return attributes;
}

perf_event_attr BpfSampleAttributes(const SamplerConfig& config) {
  perf_event_attr attributes = SamplingAttributes(config, /*sample_kernel=*/true);
  attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
  attributes.sample_period = 1;
  attributes.sample_type |= PERF_SAMPLE_RAW;
  return attributes;
}

void AddProcessRecords(perf_event_attr& attributes) {
  attributes.mmap = 1;
  attributes.mmap2 = 1;
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.task = 1;
}

ScopedFd OpenPerfEvent(perf_event_attr attributes, pid_t tid, int cpu) {
  const auto open = [&] {
    return ScopedFd(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  };
  if (ScopedFd event = open(); event || errno != EINVAL) return event;
  // These came with Linux 6.0 and 5.13. Without the second, children's samples are of no target.
  attributes.read_format &= ~uint64_t{PERF_FORMAT_LOST};
  if (ScopedFd event = open(); event || errno != EINVAL || !attributes.inherit_thread) return event;
  attributes.inherit_thread = 0;
  return open();
}

EventTotals ReadTotals(const ScopedFd& event) {
  std::array<uint64_t, 2> values{};
  if (read(event.get(), values.data(), sizeof(values)) < 0) return {};
  return {static_cast<int64_t>(values[0]), values[1]};
}

bool CountsLostRecords(const ScopedFd& event) {
  std::array<uint64_t, 2> values{};
  return read(event.get(), values.data(), sizeof(values)) == sizeof(values);
}

}  // namespace profd
