#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/thread_state.h"
#include "collector/threads/thread_files.h"

namespace profd {

// A thread that is blocked or stopped, as seen from outside.
struct BlockedThread {
  // Empty if it is in none.
  std::string system_call;
  // The stack is empty if the wait was over before it could be copied.
  ThreadState state;
  // A bit for each register that the kernel shows. The frame pointer is not among them.
  uint32_t known_registers = 0;
  // Innermost first.
  std::vector<std::string> kernel_stack;
  // It is in this very wait for as long as its counts equal these.
  SchedulerCounts counts;
};

// Reads blocked threads without stopping or waking them. A copy counts only if the scheduler did
// not run the thread meanwhile, so it is never torn.
class BlockedThreadReader {
 public:
  explicit BlockedThreadReader(bool kernel_frames);

  // Empty if the thread is running or runnable. `counts` must have been read before the call. The
  // result's stack lasts until the next call. Fails as ThreadFiles::Wait does.
  absl::StatusOr<std::optional<BlockedThread>> Read(ThreadFiles& thread, SchedulerCounts counts,
                                                    size_t stack_bytes);

 private:
  bool kernel_frames_;
  std::vector<uint8_t> stack_;
};

}  // namespace profd
