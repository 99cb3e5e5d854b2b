#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/target_file.h"
#include "collector/proc/cgroup.h"
#include "collector/proc/owner.h"
#include "collector/proc/process_memory.h"
#include "collector/sampler.h"

namespace profd {

enum class SamplerChoice { kPerf, kPtrace };
enum class EventChoice { kAuto, kPerCpu, kPerThread };

struct ChosenSampler {
  std::unique_ptr<Sampler> sampler;
  // What a better one would add, and how to get it.
  std::vector<std::string> advice;
  // What was asked for, less what this user cannot have.
  SamplerConfig config;
};

// The machine as the engine sees it: its time, its processes and a sampler for them. Tests script
// one. Thread-safe.
class Host {
 public:
  virtual ~Host() = default;

  virtual const Clock& clock() const = 0;
  virtual const Memory& memory() const = 0;

  // Per-CPU events where they are allowed, unless `events` says otherwise. Never ptrace unasked.
  virtual absl::StatusOr<ChosenSampler> CreateSampler(const SamplerConfig& config,
                                                      SamplerChoice choice, EventChoice events) = 0;

  // `id` names a process or any of its threads. NOT_FOUND if there is none.
  virtual absl::StatusOr<std::shared_ptr<const Process>> Open(pid_t id) const = 0;
  // For an id that was a process's a while ago. Null if it has gone, or a thread has the id now.
  std::shared_ptr<const Process> OpenIfProcess(pid_t pid) const {
    std::shared_ptr<const Process> process = Open(pid).value_or(nullptr);
    return process != nullptr && process->pid() == pid ? process : nullptr;
  }

  // These are as in collector/proc: cpu_clock.h, owner.h, cgroup.h and mapped_file.h.
  virtual std::optional<Duration> CpuTimeOf(pid_t pid) const = 0;

  virtual std::optional<Owner> OwnerOf(const Process& process) const = 0;
  virtual Cgroup CgroupOf(const Process& process) const = 0;
  virtual absl::StatusOr<TargetFile> OpenMappedFile(const Process* process, int root,
                                                    const MapsEntry& entry,
                                                    MonoTime mapped_at) const = 0;

  // What profd itself may use.
  virtual size_t CountAllowedCpus() const = 0;
  virtual size_t MaxDescriptors() const = 0;
};

}  // namespace profd
