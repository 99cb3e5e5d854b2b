#pragma once

#include <sys/types.h>

#include "base/io/target_file.h"
#include "collector/proc/maps.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// A runtime announces its jitdump by mapping it as code. This is the id in such a file's name, or 0
// for any other mapping.
pid_t JitDumpWriterOf(const MapsEntry& entry);

// Opens the file that `entry` maps, which must belong to `user` or to root. `process` may be null
// if it has gone. `root` is its root directory.
absl::StatusOr<TargetFile> OpenJitDump(const ProcDir* process, int root, const MapsEntry& entry,
                                       uid_t user);

}  // namespace profd
