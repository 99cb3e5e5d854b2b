#pragma once

#include <string>

#include "symbolizer/elf/object_file.h"

namespace profd {

// Opens a path that `file` has led to, as OpenRegularFileIn does. profd may be root, so it first
// checks that whoever chose the path could have read the result: the owner of `file` or, if that is
// root, the owner of the first symbolic link on the way that is not root's.
//
// Such a user may read their own files, and those that the mode bits open to them or to the group
// of `file`. Behind a directory that is closed to them, all else is NOT_FOUND.
absl::StatusOr<TargetFile> OpenLinkedFile(const ObjectFile& file, int root,
                                          const std::string& path);

}  // namespace profd
