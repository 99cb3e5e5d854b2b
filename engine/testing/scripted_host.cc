#include "engine/testing/scripted_host.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/io/io_deadline.h"
#include "base/status.h"

namespace profd::testing {
namespace {

constexpr Duration kStall = std::chrono::milliseconds(80);

class ScriptedProcess final : public Process {
 public:
  ScriptedProcess(Kernel& kernel, const ScriptedClock& clock, std::shared_ptr<ProcessState> state)
      : kernel_(kernel), clock_(clock), state_(std::move(state)) {}

  pid_t pid() const override { return state_->pid; }

  absl::StatusOr<ProcStatus> Status() const override {
    const ProcessState state = Copy();
    if (state.has_exited) return absl::NotFoundError("it has exited");
    return ProcStatus{.state = 'R',
                      .process = state.pid,
                      .parent = state.parent,
                      .inner_id = state.pid,
                      .threads = static_cast<int>(state.names.size()),
                      .has_memory = true};
  }
  absl::StatusOr<ProcStatus> ThreadStatus(pid_t /*tid*/) const override { return Status(); }

  absl::StatusOr<std::vector<MapsEntry>> Maps() const override {
    ProcessState state = Copy();
    if (state.has_exited) return absl::NotFoundError("it has exited");
    if (!state.stalls) return std::move(state.maps);
    clock_.Stall(kStall);
    // A call past its deadline is what a StallWatch sees.
    IoDeadline({}, {}).Run([] {});
    return Stalled("the process");
  }
  absl::StatusOr<ScopedFd> OpenRoot() const override { return absl::NotFoundError("it has none"); }

  std::vector<pid_t> Threads() const override {
    std::vector<pid_t> threads;
    for (const auto& [tid, name] : Copy().names) threads.push_back(tid);
    return threads;
  }
  size_t ThreadCount() const override { return Threads().size(); }
  std::vector<pid_t> Children() const override {
    const std::lock_guard lock(kernel_.mutex);
    std::vector<pid_t> children;
    for (const auto& [pid, other] : kernel_.processes) {
      if (other->parent == state_->pid && !other->has_exited) children.push_back(pid);
    }
    return children;
  }
  std::string ThreadName(pid_t tid) const override { return Copy().names[tid]; }
  std::string CommandLine() const override { return ThreadName(pid()); }
  std::optional<MonoTime> StartTime() const override { return Copy().started; }
  bool HasExited() const override { return Copy().has_exited; }
  const ProcDir* proc_dir() const override { return nullptr; }

 private:
  ProcessState Copy() const {
    const std::lock_guard lock(kernel_.mutex);
    return *state_;
  }

  Kernel& kernel_;
  const ScriptedClock& clock_;
  const std::shared_ptr<ProcessState> state_;
};

class ScriptedStream final : public EventStream {
 public:
  explicit ScriptedStream(std::shared_ptr<Kernel::OpenEvent> event) : event_(std::move(event)) {}
  bool counts_kernel() const override { return true; }
  uint64_t Count() const override { return event_->counted; }

 private:
  const std::shared_ptr<Kernel::OpenEvent> event_;
};

// It behaves as the per-CPU sampler does.
class ScriptedSampler final : public Sampler {
 public:
  explicit ScriptedSampler(Kernel& kernel) : kernel_(kernel) {}

  absl::Status Attach(const Process& process, pid_t /*root*/, bool follow_children) override {
    const std::lock_guard lock(kernel_.mutex);
    kernel_.sampled[process.pid()] = follow_children;
    return {};
  }
  void Detach(const ProcessFamily& family) override {
    for (const Process* member : family.members) Release(member->pid());
  }
  void Release(pid_t pid) override {
    const std::lock_guard lock(kernel_.mutex);
    kernel_.sampled.erase(pid);
  }
  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> /*families*/) override {
    const std::lock_guard lock(kernel_.mutex);
    kernel_.config = config;
    return {};
  }

  absl::Status AddTickProbe(pid_t pid, const TickProbe& /*probe*/) override {
    const std::lock_guard lock(kernel_.mutex);
    kernel_.probed.insert(pid);
    return {};
  }
  void RemoveTickProbe(pid_t pid) override {
    const std::lock_guard lock(kernel_.mutex);
    kernel_.probed.erase(pid);
  }

  absl::Status CheckEvent(const std::string& /*name*/) override {
    const std::lock_guard lock(kernel_.mutex);
    return kernel_.event_refusal;
  }
  absl::StatusOr<std::unique_ptr<EventStream>> OpenEvent(const Process& process,
                                                         const EventRequest& request) override {
    RETURN_IF_ERROR(CheckEvent(request.name));
    if (!request.reserve(process.ThreadCount())) return absl::ResourceExhaustedError("too many");
    const auto event = std::make_shared<Kernel::OpenEvent>(request, std::set{process.pid()});
    const std::lock_guard lock(kernel_.mutex);
    kernel_.events.push_back(event);
    return std::make_unique<ScriptedStream>(event);
  }

  void Drain(MonoTime until, EventSink& sink) override {
    // They hold the samples' stacks, which must last until the Flush.
    std::vector<Kernel::Record> records;
    std::unique_lock lock(kernel_.mutex);
    for (auto& ring = kernel_.ring; !ring.empty() && ring.front().time < until; ring.pop_front()) {
      records.push_back(std::move(ring.front()));
    }
    const uint64_t lost = kernel_.losses.process_records;
    lock.unlock();
    for (const Kernel::Record& record : records) record.deliver(sink);
    sink.Flush();
    if (std::exchange(announced_losses_, lost) != lost) sink.OnEventsMissed();
  }

  std::vector<int> WakeDescriptors() const override { return {}; }
  std::optional<Duration> TakeCpuTimeAtExit(pid_t pid) override {
    const std::lock_guard lock(kernel_.mutex);
    const ProcessState& state = *kernel_.processes.at(pid);
    return state.has_exited ? std::optional(state.cpu_time) : std::nullopt;
  }
  std::optional<uint64_t> CountTaken() override {
    const std::lock_guard lock(kernel_.mutex);
    return kernel_.taken;
  }
  SamplerLosses Losses() override {
    const std::lock_guard lock(kernel_.mutex);
    return kernel_.losses;
  }
  SamplerInfo Info() const override {
    return {.name = "script", .blind_spot = "the script", .affordable_stack_copy = 1 << 16};
  }

 private:
  Kernel& kernel_;
  uint64_t announced_losses_ = 0;
};

}  // namespace

absl::StatusOr<ChosenSampler> ScriptedHost::CreateSampler(const SamplerConfig& config,
                                                          SamplerChoice /*choice*/,
                                                          EventChoice /*events*/) {
  kernel_.config = config;
  return ChosenSampler{.sampler = std::make_unique<ScriptedSampler>(kernel_), .config = config};
}

absl::StatusOr<std::shared_ptr<const Process>> ScriptedHost::Open(pid_t id) const {
  const std::lock_guard lock(kernel_.mutex);
  const auto found = kernel_.processes.find(id);
  if (found == kernel_.processes.end() || found->second->has_exited) {
    return absl::NotFoundError("no process has that id");
  }
  clock_.Work(found->second->cost);
  return std::make_shared<const ScriptedProcess>(kernel_, clock_, found->second);
}

std::optional<ProcessState> ScriptedHost::StateOf(pid_t pid) const {
  const std::lock_guard lock(kernel_.mutex);
  const auto found = kernel_.processes.find(pid);
  if (found == kernel_.processes.end() || found->second->has_exited) return std::nullopt;
  return *found->second;
}

std::optional<Duration> ScriptedHost::CpuTimeOf(pid_t pid) const {
  const std::optional<ProcessState> state = StateOf(pid);
  return state ? std::optional(state->cpu_time) : std::nullopt;
}

std::optional<Owner> ScriptedHost::OwnerOf(const Process& process) const {
  return StateOf(process.pid()).value_or(ProcessState()).owner;
}

Cgroup ScriptedHost::CgroupOf(const Process& process) const {
  return {StateOf(process.pid()).value_or(ProcessState()).cgroup};
}

absl::StatusOr<TargetFile> ScriptedHost::OpenMappedFile(const Process* /*process*/, int /*root*/,
                                                        const MapsEntry& entry,
                                                        MonoTime /*mapped_at*/) const {
  ScopedFd file(open(entry.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return ErrnoError("cannot open " + entry.path);
  return TargetFile(std::move(file));
}

ssize_t ScriptedHost::Read(pid_t pid, std::span<const iovec> remote, std::span<uint8_t> out) const {
  const ProcessState state = StateOf(pid).value_or(ProcessState());
  clock_.Work(state.cost);
  const uint64_t offset = reinterpret_cast<VirtualAddress>(remote.front().iov_base) - kMemoryStart;
  if (state.stalls || offset >= state.memory.size()) {
    errno = EFAULT;
    return -1;
  }
  const size_t size = std::min(remote.front().iov_len, state.memory.size() - offset);
  std::memcpy(out.data(), &state.memory[offset], size);
  return static_cast<ssize_t>(size);
}

}  // namespace profd::testing
