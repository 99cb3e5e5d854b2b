#include "base/heap/heap_pages.h"

#include <gperftools/malloc_extension.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace profd {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

// The heap grows at its end. Memory from anywhere else is left in small pages.
std::atomic<char*> heap_start = nullptr;
std::atomic<char*> heap_end = nullptr;

void AdviseHeap(int advice) {
  char* const end = heap_end;
  if (end != nullptr) madvise(heap_start, end - heap_start, advice);
}

// tcmalloc calls it under its own lock.
class HugePageSource final : public SysAllocator {
 public:
  explicit HugePageSource(SysAllocator& plain) : plain_(plain) {}

  void* Alloc(size_t size, size_t* actual_size, size_t alignment) override {
    const size_t whole = (size + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
    if (whole < size || actual_size == nullptr) return plain_.Alloc(size, actual_size, alignment);
    auto* const start =
        static_cast<char*>(plain_.Alloc(whole, actual_size, std::max(alignment, kHugePageBytes)));
    if (start == nullptr) return nullptr;
    if (heap_start == nullptr) heap_end = heap_start = start;
    if (start == heap_end) {
      heap_end = start + *actual_size;
      madvise(start, *actual_size, MADV_HUGEPAGE);
    }
    return start;
  }

 private:
  SysAllocator& plain_;
};

}  // namespace

void GrowHeapInHugePages() {
  MallocExtension& heap = *MallocExtension::instance();
  // A sanitizer's allocator has none. It must outlast every static destructor.
  if (SysAllocator* plain = heap.GetSystemAllocator()) {
    heap.SetSystemAllocator(new HugePageSource(*plain));
  }
}

void ExpectHeapToGrow() { AdviseHeap(MADV_HUGEPAGE); }

void TrimHeap() {
  // Frequent small profiles reuse this much, rather than fault it in again.
  constexpr size_t kSpareBytes = size_t{4} << 20;
  // Or the kernel would in time fill the holes again, to make huge pages of what is left.
  AdviseHeap(MADV_NOHUGEPAGE);
  size_t free_bytes = 0;
  MallocExtension::instance()->GetNumericProperty("tcmalloc.pageheap_free_bytes", &free_bytes);
  if (free_bytes > kSpareBytes) MallocExtension::instance()->ReleaseFreeMemory();
}

}  // namespace profd
