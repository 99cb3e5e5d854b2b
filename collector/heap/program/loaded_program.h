#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "collector/heap/program/allocators.h"
#include "collector/heap/program/loaded_module.h"
#include "collector/heap/program/target_memory.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Functions of libc in which a profd that was killed may have left hooks too.
inline constexpr const char* kFormerlyHooked[] = {"prctl", "syscall"};

// The parts of a running program that hooking uses. None of its modules can be unloaded, and they
// are the same whenever it is looked at, so every profd makes the same plan.
struct LoadedProgram {
  // These point into `modules`.
  const LoadedModule* libc = nullptr;
  const LoadedModule* loader = nullptr;
  const LoadedModule* vdso = nullptr;
  std::vector<EntryPoint> entry_points;

  // The allocator's first, the vDSO last.
  std::vector<std::unique_ptr<LoadedModule>> modules;
  std::string allocator;
  std::vector<MapsEntry> maps;
};

// Finds malloc as the dynamic loader does: in the first module that exports it. Finds other
// allocators in the program and the libraries that it starts with.
absl::StatusOr<LoadedProgram> InspectProgram(const ProcDir& process, const TargetMemory& memory);

}  // namespace profd
