// How far a stack can be copied without a fault. A system call could tell, but a seccomp filter
// that is installed later might kill the target for it.
#pragma once

#include <cstdint>

#include "agent/heap/layout.h"

namespace profd::agent {

// The end of the stack that holds `stack_pointer`, or 0 if it is not the thread's own, as on a
// fiber.
inline uint64_t StackEnd(uint64_t stack_pointer, uint64_t thread_pointer,
                         const Settings& settings) {
  if (stack_pointer >= settings.main_stack_start && stack_pointer < settings.main_stack_end) {
    return settings.main_stack_end;
  }
  if (stack_pointer >= thread_pointer) return 0;
  // glibc keeps a thread's descriptor at the top of its stack block, and the block's start and size
  // side by side in the descriptor, at an offset that varies. No other pair of words there
  // describes a range that holds the stack pointer and ends just above the descriptor.
  constexpr uint64_t kLowestMapping = 64 << 10;
  constexpr uint64_t kSmallestDescriptor = 1696;
  const uint64_t page_end = (thread_pointer | (kPageSize - 1)) + 1;
  uint64_t end = settings.tid_offset == 0 ? page_end : thread_pointer + kSmallestDescriptor;
  if (end < page_end) end = page_end;
  for (uint64_t at = thread_pointer; at + 16 <= end; at += 8) {
    const uint64_t start = reinterpret_cast<const uint64_t*>(at)[0];
    const uint64_t size = reinterpret_cast<const uint64_t*>(at)[1];
    if (start >= kLowestMapping && start <= stack_pointer && size < start &&
        start + size - at <= 2 * kPageSize) {
      return thread_pointer;
    }
  }
  return 0;
}

}  // namespace profd::agent
