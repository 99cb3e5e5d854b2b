#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

// What the kernel allows this user, found by asking it. Nothing here samples, stops or writes to a
// process.
namespace profd {

struct HostFacts {
  // The error number from perf_event_open on this process, or 0.
  int own_event_error = 0;
  bool may_sample_kernel = false;
  std::optional<int> paranoia;
  int ptrace_scope = 0;
  bool is_under_seccomp = false;
  bool has_btf = false;
  uint64_t capabilities = 0;
  uint64_t locked_memory_limit = 0;
  uint64_t open_files_limit = 0;

  static HostFacts Probe();
  bool Has(int capability) const { return (capabilities >> capability & 1) != 0; }
};

struct ProcessFacts {
  std::string name;
  uid_t user = 0;
  pid_t tracer = 0;
  bool has_memory = false;
  bool is_under_seccomp = false;
  bool is_32_bit = false;
  // The error number from opening an event on it, or 0.
  int event_error = 0;
  bool may_read_maps = false;
  bool may_write_memory = false;

  // Empty if there is no such process.
  static std::optional<ProcessFacts> Probe(pid_t pid);
};

}  // namespace profd
