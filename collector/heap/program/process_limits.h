#pragma once

#include <vector>

#include "base/status.h"
#include "collector/heap/program/free_space.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// The program break can still grow by `break_growth`.
FreeSpace FreeSpaceOf(const ProcDir& process, const std::vector<MapsEntry>& maps,
                      uint64_t break_growth);

// Where the first thread's stack pointer can be, as far as can be told.
AddressRange MainStackOf(const ProcDir& process, const std::vector<MapsEntry>& maps);

// Refuses if the agent would take more than a quarter of what a limit leaves the process.
absl::Status CheckRoomForAgent(const ProcDir& process, const std::vector<MapsEntry>& maps,
                               uint64_t bytes, uint64_t mappings);

// What the process has locked in memory.
uint64_t LockedKibibytes(const ProcDir& process);

}  // namespace profd
