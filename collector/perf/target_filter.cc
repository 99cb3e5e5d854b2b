#include "collector/perf/target_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <numeric>

extern "C" const char profd_target_filter_start[];
extern "C" const char profd_target_filter_end[];

namespace profd {
namespace {

// As in target_filter.bpf.c.
struct Settings {
  uint32_t pid_namespace;
  uint32_t follow_children;
};

absl::Status LoadError(int error) {
  if (error == EPERM) return absl::PermissionDeniedError("profd lacks CAP_BPF or CAP_PERFMON");
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return absl::FailedPreconditionError("this kernel was built without CONFIG_DEBUG_INFO_BTF");
  }
  return ErrnoError("the kernel refused the BPF filter", error);
}

}  // namespace

void TargetFilter::ObjectDeleter::operator()(bpf_object* object) const {
  bpf_object__close(object);
}

absl::StatusOr<TargetFilter> TargetFilter::Load(bool follow_children) {
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return ErrnoError("/proc/self/ns/pid");
  const Settings settings{static_cast<uint32_t>(pid_namespace.st_ino), follow_children};

  // A refusal is normal without privilege, and libbpf would print its own advice.
  if (getenv("PROFD_DEBUG_BPF") == nullptr) libbpf_set_print(nullptr);
  TargetFilter filter;
  filter.object_.reset(bpf_object__open_mem(
      profd_target_filter_start, profd_target_filter_end - profd_target_filter_start, nullptr));
  bpf_object* object = filter.object_.get();
  if (object == nullptr ||
      bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &settings,
                                 sizeof(settings)) != 0 ||
      bpf_object__load(object) != 0) {
    return LoadError(errno);
  }
  const auto program = [object](const char* name) {
    return bpf_program__fd(bpf_object__find_program_by_name(object, name));
  };
  for (const auto& [tracepoint, name] : {std::pair{"sched_process_fork", "FollowFork"},
                                         std::pair{"sched_process_exit", "ForgetProcess"}}) {
    ScopedFd link(bpf_raw_tracepoint_open(tracepoint, program(name)));
    if (!link) return LoadError(errno);
    filter.tracepoints_.push_back(std::move(link));
  }
  filter.program_ = program("KeepSample");
  filter.targets_ = bpf_object__find_map_fd_by_name(object, "targets");
  filter.dart_probes_ = bpf_object__find_map_fd_by_name(object, "dart_probes");
  filter.outputs_ = bpf_object__find_map_fd_by_name(object, "outputs");
  filter.kept_ = bpf_object__find_map_fd_by_name(object, "kept");
  return filter;
}

bool TargetFilter::ApplyTo(const ScopedFd& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_) == 0;
}

absl::Status TargetFilter::Add(pid_t pid) {
  const uint8_t present = 1;
  if (bpf_map_update_elem(targets_, &pid, &present, BPF_ANY) == 0) return absl::OkStatus();
  return ErrnoError("cannot add process " + std::to_string(pid) + " to the BPF filter");
}

void TargetFilter::Remove(pid_t pid) { bpf_map_delete_elem(targets_, &pid); }

std::optional<uint64_t> TargetFilter::CountKept() const {
  std::vector<uint64_t> by_cpu(std::max(libbpf_num_possible_cpus(), 0));
  const uint32_t only_key = 0;
  if (by_cpu.empty() || bpf_map_lookup_elem(kept_, &only_key, by_cpu.data()) != 0)
    return std::nullopt;
  return std::reduce(by_cpu.begin(), by_cpu.end());
}

absl::Status TargetFilter::AddDartProbe(pid_t pid, const DartProbe& probe) {
  if (bpf_map_update_elem(dart_probes_, &pid, &probe, BPF_ANY) == 0) return absl::OkStatus();
  return ErrnoError("the BPF program cannot take another process");
}

void TargetFilter::RemoveDartProbe(pid_t pid) { bpf_map_delete_elem(dart_probes_, &pid); }

bool TargetFilter::SetOutput(int cpu, const ScopedFd& event) {
  const int fd = event.get();
  return bpf_map_update_elem(outputs_, &cpu, &fd, BPF_ANY) == 0;
}

}  // namespace profd
