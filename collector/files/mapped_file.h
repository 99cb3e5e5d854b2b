#pragma once

#include "base/clock.h"
#include "base/io/target_file.h"
#include "collector/proc/maps.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Opens the very file that `entry` maps, never another that has since taken its path.
// `process` may be null if it has gone. `root` is its root directory. `mapped_at` is a time at
// which the mapping existed.
absl::StatusOr<TargetFile> OpenMappedFile(const ProcDir* process, int root, const MapsEntry& entry,
                                          MonoTime mapped_at);

}  // namespace profd
