#pragma once

#include <vector>

#include "base/status.h"
#include "collector/heap/program/loaded_module.h"
#include "collector/heap/program/target_memory.h"

namespace profd {

// glibc's r_debug.
inline constexpr char kLoaderState[] = "_r_debug";

// The dynamic sections of the modules that a program starts with, in the order in which the loader
// searches them. These are never unloaded, unlike those that dlopen adds. It answers StillLoading
// until all are mapped, which is some system calls before any of their code runs.
absl::StatusOr<std::vector<VirtualAddress>> ListStartupModules(const TargetMemory& memory,
                                                               const LoadedModule& executable,
                                                               const LoadedModule& loader);

}  // namespace profd
