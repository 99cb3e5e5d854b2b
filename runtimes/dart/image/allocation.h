#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "base/memory_reader.h"
#include "base/thread_state.h"

// Tells what a thread is allocating when it stands at a breakpoint. The object itself is long gone
// by the time anyone can look, so this goes by the registers and the code. Each architecture has
// its own implementation.
namespace profd::dart {

enum class AllocationSite : uint8_t {
  // The first instruction of an allocation stub.
  kStubEntry,
  // AllocationProbePoint, which each stub calls when it is done.
  kProbePoint,
};

struct AllocatedObject {
  // Empty if it is unknown.
  std::string class_name;
  uint64_t bytes = 0;
};

// Gives the name of the code at an address, as names.h spells it, or "".
using CodeNamer = absl::FunctionRef<std::string(VirtualAddress)>;

AllocatedObject ReadAllocation(AllocationSite site, const ThreadState& state,
                               const MemoryReader& memory, CodeNamer name_at);

// Whether the code of AllocateObject calls the probe point.
bool CallsProbePoint(Bytes stub);

}  // namespace profd::dart
