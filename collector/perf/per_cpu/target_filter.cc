#include "collector/perf/per_cpu/target_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstring>
#include <numeric>

#include "arch/machine.h"
#include "collector/kernel/kernel_types.h"
#include "collector/perf/per_cpu/filter_settings.h"

extern "C" const char profd_target_filter_start[];
extern "C" const char profd_target_filter_end[];

namespace profd {
namespace {

// The kernel's PROC_PID_INIT_INO and MAX_PID_NS_LEVEL.
constexpr uint32_t kFirstPidNamespace = 0xEFFFFFFC;
constexpr uint32_t kDeepestPidNamespace = 32;

absl::StatusOr<FilterSettings> SettingsFor() {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return ErrnoError("/proc/self/ns/pid");
  ASSIGN_OR_RETURN(const KernelTypes types, KernelTypes::Read());
  bool has_all = true;
  const auto require = [&](std::optional<uint32_t> value) {
    has_all &= value.has_value();
    return value.value_or(0);
  };
  const auto offset = [&](const char* name, const char* member) {
    return require(types.OffsetOf(name, member));
  };
  const FilterSettings settings{
      .pid_namespace = static_cast<uint32_t>(pid_namespace.st_ino),
      .deepest_level = pid_namespace.st_ino == kFirstPidNamespace ? 0 : kDeepestPidNamespace,
      .can_find_user_registers =
          libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, nullptr) == 1,
      .task_leader = offset("task_struct", "group_leader"),
      .task_pid = offset("task_struct", "thread_pid"),
      .task_signal = offset("task_struct", "signal"),
      .task_thread_pointer =
          offset("task_struct", "thread") + offset("thread_struct", kThreadPointerMember),
      .task_cpu_time = offset("task_struct", "se") + offset("sched_entity", "sum_exec_runtime"),
      .task_thread_node = offset("task_struct", "thread_node"),
      .signal_live_threads = offset("signal_struct", "live"),
      .signal_thread_list = offset("signal_struct", "thread_head"),
      .signal_past_cpu_time = offset("signal_struct", "sum_sched_runtime"),
      .pid_level = offset("pid", "level"),
      .pid_numbers = offset("pid", "numbers"),
      .number_id = offset("upid", "nr"),
      .number_namespace = offset("upid", "ns"),
      .number_size = require(types.SizeOf("upid")),
      .namespace_inode = offset("pid_namespace", "ns") + offset("ns_common", "inum")};
  if (!has_all)
    return absl::UnimplementedError(
        "this kernel's processes are laid out in a way unknown to profd");
  return settings;
}

// Before Linux 6.1 a perf_event program may use only hash maps that are allocated whole. That takes
// 4 MB, and time at the start.
bool MustPreallocate() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "6.1") < 0;
}

absl::Status LoadError(int error) {
  if (error == EPERM) return absl::PermissionDeniedError("profd lacks CAP_BPF or CAP_PERFMON");
  return ErrnoError("the kernel refused the BPF filter", error);
}

}  // namespace

absl::StatusOr<TargetFilter> TargetFilter::Load() {
  ASSIGN_OR_RETURN(const FilterSettings settings, SettingsFor());
  TargetFilter filter;
  BpfObject& object = filter.object_;
  object = BpfObject(profd_target_filter_start, profd_target_filter_end);
  if (object) object.Select("RunProbe", /*alone=*/false);
  if (!object ||
      bpf_map__set_initial_value(object.Map(".rodata"), &settings, sizeof(settings)) != 0 ||
      bpf_map__set_max_entries(object.Map("starters"), libbpf_num_possible_cpus()) != 0 ||
      (MustPreallocate() && (bpf_map__set_map_flags(object.Map("targets"), 0) != 0 ||
                             bpf_map__set_map_flags(object.Map("tick_probes"), 0) != 0)) ||
      !object.Load()) {
    return LoadError(errno);
  }
  for (const auto& [tracepoint, name] :
       {std::pair{"sched_process_fork", "FollowFork"}, std::pair{"sched_process_exit", "NoteExit"},
        std::pair{"cpuhp_exit", "CountHotplugStep"}}) {
    ScopedFd link(bpf_raw_tracepoint_open(tracepoint, object.ProgramFd(name)));
    if (!link) return LoadError(errno);
    filter.tracepoints_.push_back(std::move(link));
  }
  filter.hotplug_steps_ = ScopedMmap(sizeof(uint64_t), PROT_READ, MAP_SHARED, object.MapFd(".bss"));
  if (!filter.hotplug_steps_) return LoadError(errno);
  return filter;
}

bool TargetFilter::ApplyTo(const ScopedFd& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, object_.ProgramFd("KeepSample")) == 0;
}

absl::Status TargetFilter::Add(pid_t pid, bool follow_children) {
  const uint8_t follow = follow_children;
  if (object_.Set("targets", pid, follow)) return absl::OkStatus();
  return ErrnoError("cannot add process " + std::to_string(pid) + " to the BPF filter");
}

void TargetFilter::Remove(pid_t pid) { object_.Erase("targets", pid); }

std::optional<Duration> TargetFilter::TakeCpuTimeAtExit(pid_t pid) {
  uint64_t nanos = 0;
  if (bpf_map_lookup_elem(object_.MapFd("exited"), &pid, &nanos) == 0) object_.Erase("exited", pid);
  return nanos != 0 ? std::optional(Duration(nanos)) : std::nullopt;
}

void TargetFilter::LimitStarter(int cpu, Duration period, MonoTime until) {
  const StarterClock starter{static_cast<uint64_t>(period.count()), ToNanos(until)};
  object_.Set("starters", cpu, starter);
}

uint64_t TargetFilter::CountHotplugSteps() const {
  return __atomic_load_n(reinterpret_cast<const uint64_t*>(hotplug_steps_.data()),
                         __ATOMIC_ACQUIRE);
}

std::optional<uint64_t> TargetFilter::CountKept() const {
  std::vector<uint64_t> by_cpu(std::max(libbpf_num_possible_cpus(), 0));
  const uint32_t only_key = 0;
  if (by_cpu.empty() || bpf_map_lookup_elem(object_.MapFd("kept"), &only_key, by_cpu.data()) != 0)
    return std::nullopt;
  return std::reduce(by_cpu.begin(), by_cpu.end());
}

// The map keeps the program loaded.
absl::Status TargetFilter::LoadProbeProgram() {
  BpfObject probes(profd_target_filter_start, profd_target_filter_end);
  if (probes) probes.Select("RunProbe", /*alone=*/true);
  if (probes && probes.ShareMapsOf(object_) && probes.Load() &&
      object_.Set("probe_program", 0, probes.ProgramFd("RunProbe"))) {
    return absl::OkStatus();
  }
  return ErrnoError("the kernel refused the BPF program that reads runtimes");
}

absl::Status TargetFilter::AddTickProbe(pid_t pid, const TickProbe& probe) {
  if (!probe_program_) probe_program_ = LoadProbeProgram();
  RETURN_IF_ERROR(*probe_program_);
  if (object_.Set("tick_probes", pid, probe)) return absl::OkStatus();
  return ErrnoError("the BPF program cannot take another process");
}

void TargetFilter::RemoveTickProbe(pid_t pid) { object_.Erase("tick_probes", pid); }

std::shared_ptr<const ProbeProgram> TargetFilter::ProbesAt(const char* program,
                                                           const char* outputs) const {
  const auto copy = [](int fd) { return ScopedFd(fcntl(fd, F_DUPFD_CLOEXEC, 0)); };
  const auto map = std::make_shared<const ScopedFd>(copy(object_.MapFd(outputs)));
  return std::make_shared<const ProbeProgram>(
      ProbeProgram{copy(object_.ProgramFd(program)), [map](int cpu, const ScopedFd& event) {
                     const int fd = event.get();
                     bpf_map_update_elem(map->get(), &cpu, &fd, BPF_ANY);
                   }});
}

bool TargetFilter::SetOutput(const std::string& map, int cpu, const ScopedFd& event) {
  return object_.Set(map.c_str(), cpu, event.get());
}

void TargetFilter::RemoveOutput(const std::string& map, int cpu) {
  object_.Erase(map.c_str(), cpu);
}

}  // namespace profd
