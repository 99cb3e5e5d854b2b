#include "collector/files/vdso.h"

#include <sys/mman.h>

#include "base/io/file.h"
#include "collector/proc/maps.h"

namespace profd {

absl::StatusOr<ScopedFd> OpenVdso() {
  ASSIGN_OR_RETURN(const std::string maps, ReadFile("/proc/self/maps"));
  for (const MapsEntry& entry : ParseMaps(maps)) {
    if (entry.path != kVdsoPath) continue;
    ScopedFd copy(memfd_create("vdso", MFD_CLOEXEC));
    if (!copy) return ErrnoError("cannot copy the vDSO");
    const auto* start = reinterpret_cast<const char*>(entry.range.start);
    RETURN_IF_ERROR(WriteAll(copy.get(), {start, entry.range.size()}));
    return copy;
  }
  return absl::NotFoundError("profd has no vDSO to copy");
}

}  // namespace profd
