#pragma once

#include <sys/types.h>

#include <string>

#include "base/clock.h"
#include "base/io/target_file.h"

namespace profd {

// As the process sees it. `inner_pid` is its id in its own pid namespace.
std::string PerfMapPath(pid_t inner_pid);

// Opens a perf map inside the process's root. Anyone can create a file in /tmp, so it must be a
// regular file that belongs to `user` or to root. NOT_FOUND if nothing is there.
absl::StatusOr<TargetFile> OpenPerfMap(int root, const std::string& path, uid_t user);

// Fails unless the file belongs to `user` or to root.
absl::Status CheckOwner(const TargetFile& file, const std::string& path, uid_t user);

// True only if the file certainly has not been written to since `time`.
bool UnchangedSince(const TargetFile& file, MonoTime time);

// Whether the file has been deleted, so that another may have its path.
bool IsUnlinked(const TargetFile& file);

uint64_t FileSize(const TargetFile& file);

}  // namespace profd
