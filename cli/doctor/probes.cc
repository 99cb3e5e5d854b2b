#include "cli/doctor/probes.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>

#include "base/file.h"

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

std::optional<int> Sysctl(const std::string& name) {
  const absl::StatusOr<std::string> text = ReadFile("/proc/sys/kernel/" + name);
  return text.ok() ? std::optional<int>(std::strtol(text->c_str(), nullptr, 10)) : std::nullopt;
}

uint64_t Field(const std::string& status, const std::string& key, int base = 10) {
  const size_t line = status.find("\n" + key + ":");
  if (line == std::string::npos) return 0;
  return std::strtoull(status.c_str() + line + key.size() + 2, nullptr, base);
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
          .paranoia = Sysctl("perf_event_paranoid"),
          .ptrace_scope = Sysctl("yama/ptrace_scope").value_or(0),
          .is_under_seccomp = Field(status, "Seccomp") != 0,
          .has_btf = access("/sys/kernel/btf/vmlinux", F_OK) == 0,
          .capabilities = Field(status, "CapEff", 16),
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
  return ProcessFacts{.name = name.substr(0, name.size() - 1),
                      .user = static_cast<uid_t>(Field(*status, "Uid")),
                      .tracer = static_cast<pid_t>(Field(*status, "TracerPid")),
                      .has_memory = Field(*status, "VmSize") != 0 || Field(*status, "Threads") > 1,
                      .is_under_seccomp = Field(*status, "Seccomp") != 0,
                      .is_32_bit = has_header && header[EI_CLASS] == ELFCLASS32,
                      .event_error = EventError(pid, /*with_kernel=*/false),
                      .may_read_maps = static_cast<bool>(Open(directory + "/maps", O_RDONLY)),
                      .may_write_memory = static_cast<bool>(Open(directory + "/mem", O_RDWR))};
}

}  // namespace profd
