// Commands that allocate known amounts.

#include <malloc.h>
#include <mimalloc.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>

#include "tests/heap/target.h"

#pragma weak mi_malloc
#pragma weak mi_malloc_small
#pragma weak mi_malloc_aligned
#pragma weak mi_malloc_aligned_at
#pragma weak mi_mallocn
#pragma weak mi_zalloc
#pragma weak mi_zalloc_aligned
#pragma weak mi_calloc
#pragma weak mi_calloc_aligned
#pragma weak mi_realloc
#pragma weak mi_realloc_aligned
#pragma weak mi_rezalloc
#pragma weak mi_recalloc
#pragma weak mi_strdup
#pragma weak mi_new_n
#pragma weak mi_new
#pragma weak mi_new_nothrow
#pragma weak mi_new_aligned
#pragma weak mi_free
#pragma weak mi_cfree
#pragma weak mi_free_size
#pragma weak mi_free_aligned

// jemalloc's own interface.
extern "C" {
[[gnu::weak]] void* mallocx(size_t size, int flags);
[[gnu::weak]] void* rallocx(void* block, size_t size, int flags);
[[gnu::weak]] size_t xallocx(void* block, size_t size, size_t extra, int flags);
[[gnu::weak]] void dallocx(void* block, int flags);
[[gnu::weak]] void sdallocx(void* block, size_t size, int flags);

// A jemalloc with a prefix that profd has never heard of.
[[gnu::weak]] void* any_malloc(size_t size);
[[gnu::weak]] void* any_calloc(size_t count, size_t size);
[[gnu::weak]] void* any_realloc(void* block, size_t size);
[[gnu::weak]] void* any_mallocx(size_t size, int flags);
[[gnu::weak]] void any_free(void* block);
[[gnu::weak]] void any_sdallocx(void* block, size_t size, int flags);

// The tests look for these in stacks.
[[gnu::noinline]] void LeakOne(uint64_t size) { profd::target::Use(std::malloc(size)); }

[[gnu::noinline]] void LeakMany(uint64_t count, uint64_t size) {
  for (uint64_t i = 0; i < count; ++i) LeakOne(size);
}

[[gnu::noinline]] void Churn(uint64_t count, uint64_t size) {
  for (uint64_t i = 0; i < count; ++i) std::free(profd::target::Use(std::malloc(size)));
}
}

namespace profd::target {
namespace {

constexpr std::align_val_t kAlignment{64};

struct Form {
  void* (*allocate)(size_t);
  void (*release)(void*, size_t);
  // The sizes that it asks for on the way.
  size_t first_size = 0;
};

void Free(void* block, size_t) { std::free(block); }

void* PosixMemalign(size_t alignment, size_t size) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}

const char* Text(size_t length) {
  static char text[8192];
  std::memset(text, 'x', length);
  text[length] = '\0';
  return Use(text);
}

// With a small alignment or no block, several of these call malloc inside the allocator.
constexpr Form kStandardForms[] = {
    {std::malloc, Free},
    {[](size_t n) { return std::calloc(n / 64, 64); }, Free},
    {[](size_t n) { return std::realloc(Use<void>(nullptr), n); }, Free},
    {[](size_t n) { return std::realloc(Use(std::malloc(24)), n); }, Free, 24},
    {[](size_t n) { return reallocarray(Use<void>(nullptr), n / 64, 64); }, Free},
    {[](size_t n) { return reallocarray(Use(std::malloc(24)), n / 64, 64); }, Free, 24},
    {[](size_t n) -> void* { return strdup(Text(n - 1)); }, Free},
    {[](size_t n) -> void* { return strndup(Text(n + 9), n - 1); }, Free},
    {[](size_t n) { return memalign(8, n); }, Free},
    {[](size_t n) { return memalign(256, n); }, Free},
    {[](size_t n) { return aligned_alloc(64, n); }, Free},
    {[](size_t n) { return PosixMemalign(8, n); }, Free},
    {[](size_t n) { return PosixMemalign(512, n); }, Free},
    {valloc, Free},
    {[](size_t n) { return operator new(n); }, [](void* p, size_t) { operator delete(p); }},
    {[](size_t n) { return operator new(n); }, [](void* p, size_t n) { operator delete(p, n); }},
    {[](size_t n) { return operator new[](n); }, [](void* p, size_t) { operator delete[](p); }},
    {[](size_t n) { return operator new[](n); },
     [](void* p, size_t n) { operator delete[](p, n); }},
    {[](size_t n) { return operator new(n, std::nothrow); },
     [](void* p, size_t) { operator delete(p, std::nothrow); }},
    {[](size_t n) { return operator new[](n, std::nothrow); },
     [](void* p, size_t) { operator delete[](p, std::nothrow); }},
    {[](size_t n) { return operator new(n, kAlignment); },
     [](void* p, size_t) { operator delete(p, kAlignment); }},
    {[](size_t n) { return operator new[](n, kAlignment); },
     [](void* p, size_t n) { operator delete[](p, n, kAlignment); }},
    {[](size_t n) { return operator new(n, kAlignment, std::nothrow); },
     [](void* p, size_t n) { operator delete(p, n, kAlignment); }},
};

constexpr Form kJemallocForms[] = {
    {[](size_t n) { return mallocx(n, 0); }, [](void* p, size_t) { dallocx(p, 0); }},
    {[](size_t n) { return rallocx(mallocx(24, 0), n, 0); },
     [](void* p, size_t n) { sdallocx(p, n, 0); }, 24},
    {[](size_t n) {
       void* block = mallocx(1, 0);
       Require(xallocx(block, n, 0, 0) < n, "a tiny block grew in place");
       dallocx(block, 0);
       return mallocx(n, 0);
     },
     Free, 1},
};

constexpr Form kPrefixedForms[] = {
    {[](size_t n) { return any_malloc(n); }, [](void* p, size_t n) { any_sdallocx(p, n, 0); }},
    {[](size_t n) { return any_calloc(n / 64, 64); }, [](void* p, size_t) { any_free(p); }},
    {[](size_t n) { return any_realloc(any_mallocx(24, 0), n); },
     [](void* p, size_t) { any_free(p); }, 24},
};

void MiFree(void* block, size_t) { mi_free(block); }

constexpr Form kMimallocForms[] = {
    {[](size_t n) { return mi_malloc(n); }, [](void* p, size_t n) { mi_free_size(p, n); }},
    {[](size_t n) { return mi_zalloc(n); }, [](void* p, size_t) { mi_cfree(p); }},
    {[](size_t n) { return mi_calloc(n / 64, 64); }, MiFree},
    {[](size_t n) { return mi_mallocn(n / 64, 64); }, MiFree},
    {[](size_t n) { return mi_malloc_aligned(n, 8); }, MiFree},
    {[](size_t n) { return mi_malloc_aligned_at(n, 64, 16); }, MiFree},
    {[](size_t n) { return mi_zalloc_aligned(n, 4096); },
     [](void* p, size_t) { mi_free_aligned(p, 4096); }},
    {[](size_t n) {
       void* block = mi_calloc_aligned(n / 64, 64, 1024);
       Require(reinterpret_cast<uintptr_t>(block) % 1024 == 0, "the third argument was lost");
       return block;
     },
     MiFree},
    {[](size_t n) { return mi_realloc(mi_malloc_small(24), n); }, MiFree, 24},
    {[](size_t n) { return mi_rezalloc(mi_zalloc(24), n); }, MiFree, 24},
    {[](size_t n) { return mi_realloc_aligned(mi_malloc_aligned(24, 256), n, 256); }, MiFree, 24},
    {[](size_t n) { return mi_recalloc(mi_zalloc(24), n / 64, 64); }, MiFree, 24},
    {[](size_t n) -> void* { return mi_strdup(Text(n - 1)); }, MiFree},
    {[](size_t n) { return mi_new_n(n / 64, 64); }, MiFree},
    {[](size_t n) { return mi_new(n); }, MiFree},
    {[](size_t n) { return mi_new_nothrow(n); }, MiFree},
    {[](size_t n) { return mi_new_aligned(n, 128); }, MiFree},
};

// Each form gets a size of its own. Every other block is kept.
void EveryForm(uint64_t rounds) {
  uint64_t total = 0;
  uint64_t live = 0;
  size_t size = 0;
  const auto run = [&](const Form& form) {
    size += 64;
    for (uint64_t i = 0; i < 2 * rounds; ++i) {
      void* block = Use(form.allocate(size));
      Require(block != nullptr, "an allocation failed");
      total += size + form.first_size;
      live += i % 2 == 0 ? size : 0;
      if (i % 2 != 0) form.release(block, size);
    }
  };
  std::ranges::for_each(kStandardForms, run);
  if (mallocx != nullptr) std::ranges::for_each(kJemallocForms, run);
  if (any_malloc != nullptr) std::ranges::for_each(kPrefixedForms, run);
  if (mi_malloc != nullptr) std::ranges::for_each(kMimallocForms, run);
  Say("forms %zu", size / 64);
  Say("total %lu", total);
  Say("live %lu", live);
}

// Keeps one block in four.
void InThreads(uint64_t threads, uint64_t count, uint64_t size) {
  std::thread workers[64];
  for (uint64_t i = 0; i < threads; ++i) {
    workers[i] = std::thread([=] {
      for (uint64_t done = 0; done < count; done += 4) {
        LeakOne(size);
        Churn(3, size);
      }
      Say("thread %d", gettid());
    });
  }
  for (uint64_t i = 0; i < threads; ++i) workers[i].join();
}

// It is bound when the program is loaded.
void (*const volatile kSavedFree)(void*) = std::free;

// Leaves only the block of size + 1, whose realloc fails.
void FreeIndirectly(size_t size) {
  kSavedFree(Use(std::malloc(size)));
  std::thread(std::free, Use(std::malloc(size))).join();
  void* moved = Use(std::realloc(Use(std::malloc(size)), 100 * size));
  std::free(Use(std::realloc(moved, 0)));  // NOLINT(clang-analyzer-optin.portability.UnixAPI)
  void* kept = Use(std::malloc(size + 1));
  Require(Use(std::realloc(kept, size << 48)) == nullptr, "a huge realloc succeeded");
}

// Allocates them all, and then frees them all.
void Pile(uint64_t count, uint64_t size, bool free_them) {
  static void* top = nullptr;
  for (uint64_t i = 0; i < count; ++i) {
    void** block = static_cast<void**>(std::malloc(size));
    *block = top;
    top = static_cast<void*>(block);
  }
  while (free_them && top != nullptr) {
    void* next = *static_cast<void**>(top);
    std::free(top);
    top = next;
  }
}

// Reading past the fiber's stack would fault.
void OnFiber() {
  constexpr size_t kStack = 64 << 10;
  void* stack =
      mmap(nullptr, 2 * kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(static_cast<char*>(stack) + kStack, kStack, PROT_NONE);
  ucontext_t back;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {stack, 0, kStack};
  fiber.uc_link = &back;
  makecontext(&fiber, [] { LeakMany(10, 777); }, 0);
  swapcontext(&back, &fiber);
}

}  // namespace

bool RunAllocationCommand(const Command& command) {
  const auto [first, second, third] = command.numbers;
  if (command.word == "leak") {
    LeakMany(first, second);
  } else if (command.word == "churn") {
    Churn(first, second);
  } else if (command.word == "forms") {
    EveryForm(first);
  } else if (command.word == "threads") {
    InThreads(first, second, third);
  } else if (command.word == "indirect") {
    FreeIndirectly(first);
  } else if (command.word == "pile") {
    Pile(first, second, third != 0);
  } else if (command.word == "fiber") {
    OnFiber();
    std::thread(OnFiber).join();
  } else {
    return false;
  }
  return true;
}

}  // namespace profd::target
