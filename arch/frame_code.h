#pragma once

#include <array>
#include <optional>

#include "arch/registers.h"
#include "base/memory_reader.h"

// Recognizes the instructions that build and remove frames. Each architecture has its own
// implementation.
namespace profd {

// Those that PoppedReturnAddress can give.
extern const std::array<Register, 8> kReturnAddressHolders;

// The register that holds the return address, if the code just before `pc` has moved it there from
// the stack, and has yet to build a frame.
std::optional<Register> PoppedReturnAddress(const MemoryReader& code, VirtualAddress pc);

// Where the call before the return address leads, if it is a direct one.
std::optional<VirtualAddress> DirectCallTarget(const MemoryReader& code,
                                               VirtualAddress return_address);

// Whether the function at `start` begins by building a frame, which no instruction just before `pc`
// can have removed.
bool HasFrameAt(const MemoryReader& code, VirtualAddress start, VirtualAddress pc);

}  // namespace profd
