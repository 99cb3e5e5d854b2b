#pragma once

#include <cstdint>
#include <vector>

#include "examples/vm/function.h"

namespace profd::vm {

// x86-64 code that keeps a frame pointer and can be moved.
using MachineCode = std::vector<uint8_t>;

// Unoptimized code keeps every operand on the stack and counts its calls; when the count runs out
// it calls the built-in "%optimize". Optimized code does neither.
MachineCode Compile(const Function& function, const Functions& all, bool optimize);

// Calls Function::entry, for C++.
MachineCode EnterStub();
// The entry of every built-in: aligns the stack and calls Function::built_in.
MachineCode CallBuiltInStub();
// The entry of a function that has no code: calls Function::built_in to get some, and runs it.
MachineCode CompileLazilyStub();

}  // namespace profd::vm
