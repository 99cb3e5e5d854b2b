#pragma once

#include "runtimes/jvm/vm/vm_structs.h"

namespace profd::jvm {

// The address of the JVM's 64-bit count of the classes that it has unloaded. 0 with
// -XX:-UsePerfData, and early in its start.
VirtualAddress FindUnloadCounter(const MemoryReader& memory, const VmStructs& structs);

}  // namespace profd::jvm
