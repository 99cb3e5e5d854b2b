#include "collector/heap/seccomp/seccomp_check.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "collector/heap/hold/held_threads.h"
#include "collector/heap/refusal.h"
#include "collector/ptrace/stopped_thread.h"

namespace profd {
namespace {

absl::Status CheckPrivilege() {
  const std::string status = ReadFile("/proc/self/status").value_or("");
  const uint64_t capabilities = StatusNumber(status, "CapEff", 16);
  if ((capabilities >> CAP_SYS_ADMIN & 1) != 0 && StatusField(status, "Seccomp") == "0") return {};
  return absl::PermissionDeniedError("that takes CAP_SYS_ADMIN, and no filter on profd itself");
}

}  // namespace

bool FilterReading::Allow(const SystemCall& call, VirtualAddress caller) const {
  return std::ranges::all_of(
      filters, [&](const SeccompFilter& filter) { return SeccompAllows(filter, call, caller); });
}

bool FilterReading::AllowRestart() const {
  return Allow({"restart_syscall", SYS_restart_syscall}, 0);
}

absl::Status FilterReading::Verify(const std::vector<SystemCall>& calls, VirtualAddress caller,
                                   bool trust_unread) const {
  for (const SystemCall& call : calls) {
    if (Allow(call, caller)) continue;
    return Refusal("the process's seccomp filter forbids " + std::string(call.name) +
                       ", which the agent needs to start",
                   "Allow that call, or start the program with `profd --native-alloc -- COMMAND`");
  }
  if (status.ok() || trust_unread) return {};
  return Refusal(
      "the process has a seccomp filter, which could kill it for the agent's system "
      "calls, and the filter cannot be read: " +
          std::string(status.message()),
      "If you know that it allows memfd_create, start profd with --allow-seccomp. "
      "Or start the program with `profd --native-alloc -- COMMAND`");
}

FilterReading ReadFilters(pid_t tid) {
  FilterReading reading{.status = CheckPrivilege()};
  while (reading.status.ok()) {
    SeccompFilter filter(BPF_MAXINSNS);
    const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, reading.filters.size(), filter.data());
    if (size < 0) {
      if (errno != ENOENT) reading.status = ErrnoError("the kernel does not show it");
      break;
    }
    filter.resize(size);
    reading.filters.push_back(std::move(filter));
  }
  return reading;
}

FilterReading StopAndReadFilters(ThreadSurvey& survey, pid_t tid, StubSpace* stubs) {
  if (absl::Status allowed = CheckPrivilege(); !allowed.ok()) return {{}, allowed};
  HeldThreads held(survey, stubs, /*may_restart=*/true);
  const absl::Status stopped = held.Hold(tid, HeldThreads::Extent::kFirst).status();
  if (!stopped.ok()) return {{}, stopped};
  FilterReading reading = ReadFilters(tid);
  if (const auto thread = StoppedThread::Read(tid); thread && !reading.AllowRestart()) {
    thread->RestartCall(/*confined=*/true);
  }
  return reading;
}

}  // namespace profd
