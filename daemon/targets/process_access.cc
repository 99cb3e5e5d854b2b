#include "daemon/targets/process_access.h"

namespace profd {

void ProcessAccess::Refresh() {
  if (dir == nullptr) return;
  if (const absl::StatusOr<ProcStatus> status = dir->Status(); status.ok()) {
    inner_pid = status->inner_id;
    user = status->effective_uid;
  }
  if (absl::StatusOr<ScopedFd> opened = dir->OpenRoot(); opened.ok()) {
    root = std::make_shared<const ScopedFd>(*std::move(opened));
  }
}

}  // namespace profd
