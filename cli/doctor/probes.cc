#include "cli/doctor/probes.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>

#include "base/io/file.h"
#include "base/proc_text.h"

namespace profd {
namespace {

// The event is never enabled.
int EventError(pid_t pid, bool with_kernel) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                             .size = sizeof(attributes),
                             .config = PERF_COUNT_SW_CPU_CLOCK,
                             .disabled = 1,
                             .exclude_kernel = !with_kernel};
  const ScopedFd event(
      syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  return event ? 0 : errno;
}

ScopedFd Open(const std::string& path, int mode) {
  return ScopedFd(open(path.c_str(), mode | O_CLOEXEC));
}

}  // namespace

HostFacts HostFacts::Probe() {
  const std::string status = ReadFile("/proc/self/status").value_or("");
  rlimit locked{};
  rlimit files{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  getrlimit(RLIMIT_NOFILE, &files);
  return {.own_event_error = EventError(0, /*with_kernel=*/false),
          .may_sample_kernel = EventError(0, /*with_kernel=*/true) == 0,
          .paranoia = KernelSetting("perf_event_paranoid"),
          .ptrace_scope = YamaScope(),
          .is_under_seccomp = StatusNumber(status, "Seccomp") != 0,
          .has_btf = access("/sys/kernel/btf/vmlinux", F_OK) == 0,
          .capabilities = StatusNumber(status, "CapEff", 16),
          .locked_memory_limit = locked.rlim_cur,
          .open_files_limit = files.rlim_max};
}

std::optional<ProcessFacts> ProcessFacts::Probe(pid_t pid) {
  const std::string directory = "/proc/" + std::to_string(pid);
  const absl::StatusOr<std::string> status = ReadFile(directory + "/status");
  if (!status.ok()) return std::nullopt;
  const std::string name = ReadFile(directory + "/comm").value_or("");
  std::array<char, EI_NIDENT> header{};
  const bool has_header =
      read(Open(directory + "/exe", O_RDONLY).get(), header.data(), EI_NIDENT) > 0;
  return ProcessFacts{
      .name = name.substr(0, name.size() - 1),
      .user = static_cast<uid_t>(StatusNumber(*status, "Uid")),
      .tracer = static_cast<pid_t>(StatusNumber(*status, "TracerPid")),
      .has_memory = StatusNumber(*status, "VmSize") != 0 || StatusNumber(*status, "Threads") > 1,
      .is_under_seccomp = StatusNumber(*status, "Seccomp") != 0,
      .is_32_bit = has_header && header[EI_CLASS] == ELFCLASS32,
      .event_error = EventError(pid, /*with_kernel=*/false),
      .may_read_maps = static_cast<bool>(Open(directory + "/maps", O_RDONLY)),
      .may_write_memory = static_cast<bool>(Open(directory + "/mem", O_RDWR))};
}

}  // namespace profd
