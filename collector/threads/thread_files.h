#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/io_deadline.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// What the scheduler has counted for a thread. The times are exact while it is blocked. Otherwise
// `running` lags by up to a clock tick, and `runnable` lacks the wait that is under way.
struct SchedulerCounts {
  Duration running{};
  Duration runnable{};
  // How often it was given a CPU.
  uint64_t turns = 0;

  bool operator==(const SchedulerCounts&) const = default;
};

// Where a thread that is blocked or stopped entered the kernel.
struct WaitPoint {
  // Negative if it was not by a system call, as for a page fault.
  int64_t system_call = -1;
  std::array<uint64_t, 6> arguments{};
  VirtualAddress sp = 0;
  VirtualAddress pc = 0;
};

// The parts of a thread's `stat` that profd uses.
struct ThreadStat {
  // Empty if it is malformed.
  static std::optional<ThreadStat> Parse(std::string_view text);

  std::string name;
  char state = '?';
  pid_t parent = 0;
  // False between a fork and the first exec.
  bool has_own_program = false;
  // One of io_uring's, which never runs the process's code.
  bool is_io_worker = false;
  uint64_t page_faults = 0;
  // Of the children that its process has waited for.
  uint64_t children_faults = 0;
  Duration children_time{};
  // An exec changes these. The first is 0 until the exec is over.
  VirtualAddress code_start = 0;
  VirtualAddress stack_start = 0;
  VirtualAddress break_start = 0;

  bool has_exited() const { return state == 'Z' || state == 'X'; }
};

// One thread's files in /proc. Reading them neither stops nor wakes it. Those that are polled stay
// open while descriptors are plentiful, which makes a read three times as fast.
class ThreadFiles {
 public:
  ThreadFiles(ProcDir process, pid_t tid) : process_(std::move(process)), tid_(tid) {}

  const ProcDir& process() const { return process_; }
  pid_t tid() const { return tid_; }

  // The process can stall all the calls below but Counts. This runs `call(copy)` as UnlessStalled
  // does, and keeps the files that it opened.
  template <typename Call>
  auto Guarded(Call call) -> std::optional<decltype(call(*this))> {
    const auto copy = std::make_shared<ThreadFiles>(*this);
    auto result = UnlessStalled(IoKey::OfProcess(process_.pid()),
                                [copy, call = std::move(call)] { return call(*copy); });
    if (result) *this = *copy;
    return result;
  }

  // Both are empty once the thread is gone.
  std::optional<SchedulerCounts> Counts();
  std::optional<ThreadStat> Stat();

  // Empty if it is running or runnable. NOT_FOUND once it has exited. It needs the right to trace.
  absl::StatusOr<std::optional<WaitPoint>> Wait();

  // The kernel's functions that a blocked thread is in, innermost first. Empty without
  // CAP_SYS_ADMIN.
  std::vector<std::string> KernelStack() const;

 private:
  using Kept = std::shared_ptr<const ScopedFd>;

  // Empty on failure, and errno then says why.
  std::string_view Read(const char* name, Kept& kept, std::span<char> buffer) const;

  ProcDir process_;
  pid_t tid_;
  Kept schedstat_;
  Kept syscall_;
  Kept stat_;
};

}  // namespace profd
