#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "collector/host.h"
#include "engine/testing/scripted_clock.h"

namespace profd::testing {

// What a scripted process would show in /proc.
struct ProcessState {
  pid_t pid = 0;
  pid_t parent = 0;
  MonoTime started;
  // By thread id.
  std::map<pid_t, std::string> names;
  std::vector<MapsEntry> maps;
  Duration cpu_time{};
  std::optional<Owner> owner;
  std::string cgroup;
  bool has_exited = false;
  // Reading its mappings or its memory fails after a wait.
  bool stalls = false;
  // Its memory is one range, from kMemoryStart.
  std::string memory;
  // Of opening it, and of each read of its memory.
  Duration cost{};
};

inline constexpr VirtualAddress kMemoryStart = 0x1000'0000;

// What a scripted kernel holds. A test changes it, and the engine reads it through ScriptedHost.
struct Kernel {
  struct Record {
    MonoTime time;
    std::function<void(EventSink&)> deliver;
  };
  struct OpenEvent {
    EventRequest request;
    std::set<pid_t> pids;
    std::atomic<uint64_t> counted = 0;
  };

  std::mutex mutex;
  std::map<pid_t, std::shared_ptr<ProcessState>> processes;
  // In time order.
  std::deque<Record> ring;
  // The processes that are sampled, and whether their forks will be.
  std::map<pid_t, bool> sampled;
  std::set<pid_t> probed;
  std::vector<std::weak_ptr<OpenEvent>> events;
  SamplerConfig config;
  SamplerLosses losses;
  uint64_t taken = 0;
  // What OpenEvent and CheckEvent answer.
  absl::Status event_refusal;
};

// A host without a kernel: no privilege, no sleep and no live process. Thread-safe.
class ScriptedHost final : public Host, private Memory {
 public:
  explicit ScriptedHost(size_t max_descriptors) : max_descriptors_(max_descriptors) {}

  Kernel& kernel() { return kernel_; }
  ScriptedClock& clock() { return clock_; }

  const Clock& clock() const override { return clock_; }
  const Memory& memory() const override { return *this; }
  absl::StatusOr<ChosenSampler> CreateSampler(const SamplerConfig& config, SamplerChoice choice,
                                              EventChoice events) override;
  absl::StatusOr<std::shared_ptr<const Process>> Open(pid_t id) const override;
  std::optional<Duration> CpuTimeOf(pid_t pid) const override;
  std::optional<Owner> OwnerOf(const Process& process) const override;
  Cgroup CgroupOf(const Process& process) const override;
  absl::StatusOr<TargetFile> OpenMappedFile(const Process* process, int root,
                                            const MapsEntry& entry,
                                            MonoTime mapped_at) const override;
  size_t CountAllowedCpus() const override { return 2; }
  size_t MaxDescriptors() const override { return max_descriptors_; }

 private:
  ssize_t Read(pid_t pid, std::span<const iovec> remote, std::span<uint8_t> out) const override;
  // A copy. Empty if there is no such process, or it has exited.
  std::optional<ProcessState> StateOf(pid_t pid) const;

  const size_t max_descriptors_;
  ScriptedClock clock_;
  mutable Kernel kernel_;
};

}  // namespace profd::testing
