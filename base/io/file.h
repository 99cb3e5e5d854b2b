#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// The whole of a file whose size may be unknown, as in /proc, or its first `max_bytes`. A relative
// path starts at `directory`.
absl::StatusOr<std::string> ReadFileAt(int directory, const std::string& path,
                                       size_t max_bytes = SIZE_MAX);
absl::StatusOr<std::string> ReadFile(const std::string& path);

// The link in /proc through which an open file can be opened again, even after O_PATH.
std::string PathOfDescriptor(int fd);

absl::Status WriteAll(int fd, std::string_view data);

// Replaces a regular file whole or not at all. A device or a pipe is written in place.
absl::Status WriteFileAtomically(const std::string& path, std::string_view data);

// Fails as WriteFileAtomically would, but leaves `path` as it is.
absl::Status CheckWritable(const std::string& path);

// The entries of a directory other than "." and "..", for as long as `visit` returns true.
void ListDirectory(int directory, const std::string& path,
                   absl::FunctionRef<bool(const char* name, ino_t inode)> visit);

}  // namespace profd
