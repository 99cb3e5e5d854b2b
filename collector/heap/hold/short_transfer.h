#pragma once

#include <sys/types.h>

#include "collector/heap/hold/stub_space.h"
#include "collector/proc/proc_dir.h"

namespace profd {

inline constexpr uint64_t kLargestTransferStub = 264;

// A stop ends a blocking transfer early. If that happened to this stopped thread, it is sent
// through a stub that transfers the rest and returns the sum. The stub stays, and needs nothing of
// profd.
void FinishShortTransfer(const ProcDir& process, pid_t tid, StubSpace& stubs);

}  // namespace profd
