#pragma once

#include <absl/functional/function_ref.h>
#include <linux/perf_event.h>

#include <span>

#include "collector/perf/ring/cpu_rings.h"
#include "collector/process.h"

namespace profd {

// Starts an event for each thread of the process and each ring, and hands it over with its id.
//
// A thread that starts before its creator has events inherits none, so this scans until the list of
// threads holds no surprise. DoubleDetector deals with those that did inherit.
absl::Status OpenOnAllThreads(const Process& process, const perf_event_attr& attributes,
                              std::span<const CpuRing> rings,
                              absl::FunctionRef<void(uint64_t id, ScopedFd event)> take);

}  // namespace profd
