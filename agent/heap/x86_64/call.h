#pragma once

#include <cstdint>

#include "agent/heap/layout.h"

namespace profd::agent {

// A call to a hooked function, as entry.S lays it out below the caller's return address. To spare
// the stack, each step of the agent leaves here what the next one needs.
struct Call {
  // In `hook`: an outer call counts the block; the sample stands for others of its path.
  static constexpr uint64_t kNested = 0x80;
  static constexpr uint64_t kChurns = 0x40;

  uint64_t words[3];
  // The address that runs the function unhooked << 8 | its Role.
  uint64_t hook;
  uint64_t frame_pointer;

  Role role() const { return static_cast<Role>(hook % kChurns); }
  uint64_t original() const { return hook >> 8; }
  uint64_t stack_pointer() const { return reinterpret_cast<uint64_t>(this + 1); }
  uint64_t return_address() const { return *reinterpret_cast<const uint64_t*>(this + 1); }
};

// The ABI keeps this readable in every thread that may call a C library.
inline uint64_t ThreadPointer() {
  uint64_t pointer = 0;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

inline void CopyBytes(void* to, uint64_t from, uint64_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

inline void Pause() { asm volatile("pause" : : : "memory"); }

}  // namespace profd::agent
