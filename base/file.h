#pragma once

#include <string>
#include <string_view>

#include "base/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The whole of a file whose size may be unknown, as in /proc. A relative path starts at
// `directory`.
absl::StatusOr<std::string> ReadFileAt(int directory, const std::string& path);
absl::StatusOr<std::string> ReadFile(const std::string& path);

absl::Status WriteAll(int fd, std::string_view data);

// Replaces a regular file whole or not at all. A device or a pipe is written in place.
absl::Status WriteFileAtomically(const std::string& path, std::string_view data);

// Fails as WriteFileAtomically would, but leaves `path` as it is.
absl::Status CheckWritable(const std::string& path);

enum class Symlinks { kFollow, kRefuse };

// Opens a path that a target controls, for reading. It resolves inside the directory `root`,
// symbolic links included. Anything but a regular file is refused without being opened, so a FIFO
// cannot block the caller and a device sees nothing. `last` applies to the path's last component.
absl::StatusOr<ScopedFd> OpenRegularFileIn(int root, const std::string& path,
                                           Symlinks last = Symlinks::kFollow);

// The second half of the above, for a descriptor opened with O_PATH. `name` is for errors.
absl::StatusOr<ScopedFd> ReopenRegularFile(const ScopedFd& handle, const std::string& name);

}  // namespace profd
