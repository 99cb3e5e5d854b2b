#include "collector/proc/process_access.h"

namespace profd {

void ProcessAccess::Refresh() {
  if (process == nullptr) return;
  if (const absl::StatusOr<ProcStatus> status = process->Status(); status.ok()) {
    inner_pid = status->inner_id;
    user = status->effective_uid;
  }
  if (absl::StatusOr<ScopedFd> opened = process->OpenRoot(); opened.ok()) {
    root = std::make_shared<const ScopedFd>(*std::move(opened));
  }
}

}  // namespace profd
