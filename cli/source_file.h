#pragma once

#include <string>

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Reads a source file: as a running `process` sees it, or else here, where a relative path starts
// at the current directory. The target chose the path, so only a regular file of bounded size is
// read. `modified_unix_ns`, if given, is set to when it was last written.
absl::StatusOr<std::string> ReadSourceFile(const v1::Process& process, const std::string& path,
                                           int64_t* modified_unix_ns = nullptr);

}  // namespace profd
