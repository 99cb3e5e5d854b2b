#pragma once

#include <cstddef>
#include <span>

namespace profd {

inline constexpr size_t kCacheLineBytes = 64;

// GCC takes a function that only prefetches to have no effect, and drops the calls to it.
inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  __asm__ volatile("");
}

inline void PrefetchAll(std::span<const std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += kCacheLineBytes) Prefetch(&bytes[at]);
}

}  // namespace profd
