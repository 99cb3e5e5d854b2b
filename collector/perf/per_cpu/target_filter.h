#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/io/scoped_fd.h"
#include "base/io/scoped_mmap.h"
#include "base/status.h"
#include "collector/kernel/bpf_object.h"
#include "collector/probe_program.h"
#include "collector/tick_probe.h"

namespace profd {

// The BPF program that confines host-wide events to a set of processes. The kernel adds their
// children to the set and removes processes that exit. All of it goes when profd does.
class TargetFilter {
 public:
  static absl::StatusOr<TargetFilter> Load();

  // If false, errno says why.
  bool ApplyTo(const ScopedFd& event) const;

  absl::Status Add(pid_t pid, bool follow_children);
  void Remove(pid_t pid);
  // For a process that has exited. Empty if it is not known.
  std::optional<Duration> TakeCpuTimeAtExit(pid_t pid);

  // On that CPU, it drops the ticks that a clock of that period makes after `until`.
  void LimitStarter(int cpu, Duration period, MonoTime until);
  // It grows whenever a CPU goes online or offline, as all but one do in a suspend.
  uint64_t CountHotplugSteps() const;

  // How many samples it has let through.
  std::optional<uint64_t> CountKept() const;

  // From now on, a record of what the probe has read precedes each sample of the process.
  absl::Status AddTickProbe(pid_t pid, const TickProbe& probe);
  void RemoveTickProbe(pid_t pid);
  // One of the programs that do nothing but run the probes, with the map that it writes through.
  std::shared_ptr<const ProbeProgram> ProbesAt(const char* program, const char* outputs) const;

  // The event through which it writes on a CPU, in one of its maps of such events. If false, errno
  // says why.
  bool SetOutput(const std::string& map, int cpu, const ScopedFd& event);
  void RemoveOutput(const std::string& map, int cpu);

 private:
  TargetFilter() = default;

  absl::Status LoadProbeProgram();

  BpfObject object_;
  // Empty until the first probe is added.
  std::optional<absl::Status> probe_program_;
  std::vector<ScopedFd> tracepoints_;
  ScopedMmap hotplug_steps_;
};

}  // namespace profd
