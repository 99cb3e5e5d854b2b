#pragma once

#include <memory>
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
  ThreadState state;
  // False if the thread has run during the copy of its stack, which may then be torn.
  bool is_certain = false;
  // A bit for each register that the kernel shows. The frame pointer is not among them.
  uint32_t known_registers = 0;
  // Innermost first.
  std::vector<std::string> kernel_stack;
  // If it is certain, it is in this very wait for as long as its counts equal these.
  SchedulerCounts counts;
};

// Reads blocked threads without stopping or waking them. The scheduler's count of a thread's turns
// shows whether it has run meanwhile.
class BlockedThreadReader {
 public:
  explicit BlockedThreadReader(bool kernel_frames);

  // Empty if the thread is running or runnable. `counts` must have been read before the call. The
  // result's stack lasts until the next call. Fails as ThreadFiles::Wait does, or for a stall.
  absl::StatusOr<std::optional<BlockedThread>> Read(ThreadFiles& thread, SchedulerCounts counts,
                                                    size_t stack_bytes);

 private:
  bool kernel_frames_;
  // A read that is left behind keeps it.
  std::shared_ptr<std::vector<uint8_t>> stack_ = std::make_shared<std::vector<uint8_t>>();
};

}  // namespace profd
