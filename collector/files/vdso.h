#pragma once

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

inline constexpr const char* kVdsoPath = "[vdso]";

// The vDSO as a file. Every 64-bit process maps the same one, so this is a copy of profd's own.
absl::StatusOr<ScopedFd> OpenVdso();

}  // namespace profd
