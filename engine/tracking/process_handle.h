#pragma once

#include "collector/host.h"
#include "collector/proc/process_access.h"

namespace profd {

// Reaches one program's process. Most children exit before anything needs that, so the process is
// opened only at the first use. Owned by the ingest thread.
class ProcessHandle {
 public:
  // `known` stands in for what can no longer be read by then.
  ProcessHandle(const Host& host, pid_t pid, MonoTime started, ProcessAccess known)
      : host_(host), pid_(pid), started_(started), access_(std::move(known)) {}

  // Its process is null once it has gone, and after a stall. A stall is tried again.
  const ProcessAccess& Open();
  void Close();

  const ProcessAccess& known() const { return access_; }
  bool is_open() const { return is_open_; }
  // What is known was read after this program began.
  void MarkAsOpen() { is_open_ = true; }
  // When this program began, which may be before it was watched.
  MonoTime started() const { return started_; }

 private:
  const Host& host_;
  const pid_t pid_;
  const MonoTime started_;
  ProcessAccess access_;
  bool is_open_ = false;
};

}  // namespace profd
