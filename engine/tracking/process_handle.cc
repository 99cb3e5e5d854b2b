#include "engine/tracking/process_handle.h"

#include <utility>

#include "base/io/io_deadline.h"

namespace profd {

const ProcessAccess& ProcessHandle::Open() {
  if (std::exchange(is_open_, true)) return access_;
  if (access_.process == nullptr) {
    const StallWatch watch;
    std::shared_ptr<const Process> process = host_.OpenIfProcess(pid_);
    // One that started later has only taken over the id.
    const MonoTime latest = started_ + std::chrono::milliseconds(1);
    if (process != nullptr && process->StartTime().value_or(MonoTime::max()) <= latest) {
      access_.process = std::move(process);
    }
    is_open_ = !watch.stalled();
  }
  access_.Refresh();
  return access_;
}

void ProcessHandle::Close() {
  access_ = {};
  is_open_ = true;
}

}  // namespace profd
