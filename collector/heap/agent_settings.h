#pragma once

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/heap_events.h"
#include "collector/heap/hook_plan.h"
#include "collector/heap/loaded_program.h"
#include "collector/proc/proc_dir.h"

namespace profd {

absl::Status CheckHeapOptions(const HeapOptions& options);

uint64_t RingBytes(const HeapOptions& options);

// They turn the agent on.
agent::Settings SettingsFor(const ProcDir& process, const LoadedProgram& program,
                            const HookPlan& plan, const HeapOptions& options);

// A free place for the agent, where the kernel puts no program, heap or library.
VirtualAddress ChooseAgentAddress(const ProcDir& process, const std::vector<MapsEntry>& maps);

// A soft limit of the process, by its name in /proc/PID/limits.
uint64_t SoftLimit(const ProcDir& process, const std::string& name);

}  // namespace profd
