#pragma once

#include <gperftools/malloc_extension.h>

#include <cstddef>

namespace profd {

// Gives free memory back to the kernel: a profile needs far more than sampling does. Thread-safe.
inline void TrimHeap() {
  // Frequent small profiles reuse this much, rather than fault it in again.
  constexpr size_t kSpareBytes = size_t{4} << 20;
  size_t free_bytes = 0;
  MallocExtension::instance()->GetNumericProperty("tcmalloc.pageheap_free_bytes", &free_bytes);
  if (free_bytes > kSpareBytes) MallocExtension::instance()->ReleaseFreeMemory();
}

}  // namespace profd
