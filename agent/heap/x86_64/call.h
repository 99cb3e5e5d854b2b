#pragma once

#include <cstdint>

#include "agent/heap/layout.h"

namespace profd::agent {

// A call to a hooked function, as entry.S lays it out below the caller's return address.
struct Call {
  uint64_t arguments[6];
  uint64_t role;
  // Runs the function without its hook.
  uint64_t original;
  uint64_t callee_saved[6];

  uint64_t stack_pointer() const { return reinterpret_cast<uint64_t>(this + 1); }
};

// Unless `handled`, entry.S leaves the agent's frame and jumps to the original.
struct Outcome {
  uint64_t result;
  uint64_t handled;
};

inline uint64_t ThreadPointer() {
  uint64_t pointer = 0;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

inline void CopyBytes(void* to, uint64_t from, uint64_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

}  // namespace profd::agent
