#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "collector/events.h"
#include "collector/family_time.h"
#include "collector/probe_program.h"
#include "collector/process.h"
#include "collector/tick_probe.h"

namespace profd {

// A perf record's size is a 16-bit number. The kernel trims the largest copies to fit it.
inline constexpr uint32_t kLargestPerfStackCopy = 64 * 1024 - 8;

struct SamplerConfig {
  Duration period = std::chrono::milliseconds(1);
  uint32_t stack_copy_bytes = 32 * 1024;
  bool follow_children = true;
  // Where the sampler can see them.
  bool kernel_frames = true;
};

// What a sampler could not deliver since it was created.
struct SamplerLosses {
  uint64_t ring_full = 0;
  uint64_t throttles = 0;
  uint64_t process_records = 0;
  // Samples of events that had been closed, or that doubled others.
  uint64_t discarded = 0;
  uint64_t cpu_changes = 0;
  // Of named events: what full rings dropped, and the kernel's pauses. They are not among the
  // others.
  uint64_t event_samples = 0;
  uint64_t event_throttles = 0;

  bool operator==(const SamplerLosses&) const = default;
};

struct SamplerInfo {
  std::string name;
  std::string events;
  bool samples_kernel = false;
  // Whether its clock is each thread's own CPU time. The number of samples then hardly varies.
  bool counts_cpu_time = false;
  // Whether a sample stops its thread, which the kernel counts as a voluntary switch.
  bool stops_threads = false;
  // Whether a child takes over its parent's events as they were at the fork.
  bool events_are_inherited = false;
  // The likeliest reason for CPU time without samples, when nothing was lost, and the remedy.
  std::string blind_spot;
  size_t ring_bytes = 0;
  // The largest stack copy that it can take at its period without losing samples.
  uint32_t affordable_stack_copy = 0;
  // Sentences on what limits this sampler, and how to lift it.
  std::vector<std::string> advice;
};

// An attached process, and those of it and its followed descendants that still run.
struct ProcessFamily {
  pid_t root = 0;
  bool follows_children = true;
  std::vector<const Process*> members;
};

struct EventRequest {
  // As perf names it: "page-faults".
  std::string name;
  bool follow_children = true;
  // Events between two samples of a thread. With 0, the kernel varies that to keep each thread to
  // the clock's rate.
  uint64_t period = 0;
  // Asked first, with the number of descriptors that it will take.
  std::function<bool(size_t descriptors)> reserve;
  // Drain calls it for each sample, in time order with all else. `count` is how many events the
  // sample stands for.
  std::function<void(const SampleEvent& sample, uint64_t count)> receive;
};

// An event is sampled for as long as this exists. It must not outlive its sampler.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // Without privilege, only those in user mode are counted.
  virtual bool counts_kernel() const = 0;
  // The kernel's exact count of the events so far, sampled or not. It interrupts CPUs.
  virtual uint64_t Count() const = 0;
};

// Samples the threads of attached processes, present and future.
// Owned by the ingest thread.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // Adds a running process to the family of `root`, or starts that family if it is the root. On
  // failure nothing has changed.
  virtual absl::Status Attach(const Process& process, pid_t root, bool follow_children) = 0;
  // Also to be called once a family has no members left. It may be repeated, with new members.
  virtual void Detach(const ProcessFamily& family) = 0;
  // For a descendant that an event announced during an attach. Where such events are host-wide, it
  // may have been forked just before its parent was sampled.
  virtual void Include(pid_t /*pid*/) {}
  // Stops sampling a descendant that is not followed, if it can.
  virtual void Release(pid_t /*pid*/) {}
  // Whether some CPU may lack its events until the next Reconfigure.
  virtual bool HaveCpusChanged() { return false; }
  // Takes a new period or size of copy, and the CPUs as they now are. `families` must be all that
  // are attached. On failure sampling goes on as before. A Drain must come before the next call.
  virtual absl::Status Reconfigure(const SamplerConfig& config,
                                   std::span<const ProcessFamily> families) = 0;

  // Has the samples of an attached process carry what the probe reads, until it is removed.
  virtual absl::Status AddTickProbe(pid_t /*pid*/, const TickProbe& /*probe*/) {
    return absl::FailedPreconditionError(
        "exact ones need a BPF program. Run profd with sudo and per-CPU events");
  }
  virtual void RemoveTickProbe(pid_t /*pid*/) {}
  // For the samples of heaps. Null without tick probes. Thread-safe.
  virtual std::shared_ptr<const ProbeProgram> HeapProbes() const { return nullptr; }

  // Fails, with the reason, if the perf event of that name can be sampled in no process.
  virtual absl::Status CheckEvent(const std::string& /*name*/) {
    return absl::FailedPreconditionError("only perf events can sample it. Use --sampler=perf");
  }
  // Samples that event too, in the process and in the threads and children that it starts later.
  virtual absl::StatusOr<std::unique_ptr<EventStream>> OpenEvent(const Process& /*process*/,
                                                                 const EventRequest& request) {
    return CheckEvent(request.name);
  }

  // Delivers every event from before `until`, which must be a time that has passed.
  virtual void Drain(MonoTime until, EventSink& sink) = 0;
  // One of these becomes readable when a Drain is due to avoid losses.
  virtual std::vector<int> WakeDescriptors() const = 0;

  // A process that has been reaped has no CPU clock left to read. These make up for that, as far as
  // the sampler can. The first is a process's whole CPU time as of its exit.
  virtual std::optional<Duration> TakeCpuTimeAtExit(pid_t /*pid*/) { return std::nullopt; }
  virtual FamilyTimes TakeFamilyCpuTimes() { return {}; }

  // The kernel's own count of its samples, where it has one that the losses can be checked against.
  virtual std::optional<uint64_t> CountTaken() { return std::nullopt; }
  // Exact just after a Drain. It may take a system call for each thread, and waits for any sample
  // that the kernel is writing.
  virtual SamplerLosses Losses() = 0;
  virtual SamplerInfo Info() const = 0;
};

}  // namespace profd
