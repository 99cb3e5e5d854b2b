#pragma once

#include "arch/registers.h"
#include "base/byte_reader.h"

namespace profd {

// A thread's user-mode registers and stack at one instant: all that a stack walk starts from.
struct ThreadState {
  Registers registers{};
  // A copy of the memory from the stack pointer up.
  Bytes stack;
  // True if the copy ended because it reached its size limit, not the end of the stack.
  bool stack_cut = false;
};

// Why a stack walk ended. The values are those of profd.v1.WalkEnd, which explains them.
enum class WalkEnd : uint8_t {
  kComplete,
  kCopyLimit,
  kDepthLimit,
  kNoRule,
  kBadFrame,
  kNoUserStack,
};

}  // namespace profd
