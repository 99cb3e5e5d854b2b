#pragma once

#include <cstddef>

namespace profd {

inline constexpr size_t kCacheLineBytes = 64;

// GCC takes a function that only prefetches to have no effect, and drops the calls to it.
inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  __asm__ volatile("");
}

}  // namespace profd
