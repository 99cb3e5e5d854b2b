#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string_view>

#include "base/memory_reader.h"

namespace profd::jvm {

// The settings that decide what a HotSpot VM does on SIGQUIT, and whether it can write a perf map.
struct VmFlags {
  bool disables_attach = true;
  bool reduces_signal_usage = true;
  bool can_write_perf_map = false;
};

// Reads them from the VM's memory, through the tables that it keeps for debuggers. So it does not
// matter where they were set. `exported` gives the address of a symbol of libjvm.so, or 0.
// Empty if anything cannot be read.
std::optional<VmFlags> ReadVmFlags(const MemoryReader& memory,
                                   absl::FunctionRef<VirtualAddress(std::string_view)> exported);

}  // namespace profd::jvm
