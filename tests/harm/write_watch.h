#pragma once

#include <linux/seccomp.h>

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/address.h"
#include "tests/support/subprocess.h"

namespace profd::testing {

// One write to the target's memory, and how things stood just before it.
struct WatchedWrite {
  VirtualAddress address = 0;
  size_t size = 0;
  size_t changed_bytes = 0;
  bool touches_segment = false;
  // It changed several bytes of a segment while some thread was neither in a ptrace stop, nor
  // blocked in a system call with a tracer.
  bool could_tear = false;
};

// Runs a program under a seccomp filter that pauses each system call with which it could write to
// another process, whether or not it goes through libc. Those that write to `target` are recorded.
class WriteWatch {
 public:
  WriteWatch(const Argv& argv, SpawnOptions options, pid_t target);

  const Subprocess& process() const { return process_; }

  // Those since the last call.
  std::vector<WatchedWrite> TakeWrites();

 private:
  void Supervise(const std::stop_token& stop);
  void Inspect(pid_t caller, const seccomp_data& call);
  void Record(VirtualAddress address, const std::string& bytes);
  bool IsTarget(pid_t tid) const;

  const pid_t target_;
  Subprocess process_;
  ScopedFd listener_;
  std::mutex mutex_;
  std::vector<WatchedWrite> writes_;
  std::jthread supervisor_;
};

}  // namespace profd::testing
