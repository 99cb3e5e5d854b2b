// The functions through which each allocator hands out and takes back memory.
#pragma once

#include <string_view>

#include "agent/heap/layout.h"

namespace profd {

struct AllocatorFunction {
  std::string_view name;
  agent::Role role;
  // False if the totals are right without it.
  bool required = true;
};

// Each library defines some of these.
inline constexpr AllocatorFunction kCFunctions[] = {
    {"malloc", agent::Role::kMalloc},
    {"calloc", agent::Role::kCalloc},
    {"realloc", agent::Role::kRealloc},
    {"free", agent::Role::kFree},
    {"cfree", agent::Role::kFree},
    {"free_sized", agent::Role::kFree},
    {"free_aligned_sized", agent::Role::kFree},
    {"aligned_alloc", agent::Role::kAligned},
    {"memalign", agent::Role::kAligned},
    {"posix_memalign", agent::Role::kPosixMemalign},
    {"valloc", agent::Role::kPageAligned},
    {"pvalloc", agent::Role::kPageAligned},
    {"mallocx", agent::Role::kMalloc},
    {"rallocx", agent::Role::kRealloc},
    {"xallocx", agent::Role::kResizeInPlace},
    {"dallocx", agent::Role::kFree},
    {"sdallocx", agent::Role::kFree},
};

// An aligned operator new only calls an aligned malloc, unless the linker has inlined that.
inline constexpr AllocatorFunction kOperators[] = {
    {"_Znwm", agent::Role::kNew},
    {"_Znam", agent::Role::kNew},
    {"_ZnwmRKSt9nothrow_t", agent::Role::kNew},
    {"_ZnamRKSt9nothrow_t", agent::Role::kNew},
    {"_ZnwmSt11align_val_t", agent::Role::kNewAligned, false},
    {"_ZnamSt11align_val_t", agent::Role::kNewAligned, false},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", agent::Role::kNewAligned, false},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", agent::Role::kNewAligned, false},
    {"_ZdlPv", agent::Role::kFree},
    {"_ZdaPv", agent::Role::kFree},
    {"_ZdlPvm", agent::Role::kFree},
    {"_ZdaPvm", agent::Role::kFree},
    {"_ZdlPvRKSt9nothrow_t", agent::Role::kFree},
    {"_ZdaPvRKSt9nothrow_t", agent::Role::kFree},
    {"_ZdlPvSt11align_val_t", agent::Role::kFree},
    {"_ZdaPvSt11align_val_t", agent::Role::kFree},
    {"_ZdlPvmSt11align_val_t", agent::Role::kFree},
    {"_ZdaPvmSt11align_val_t", agent::Role::kFree},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", agent::Role::kFree},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", agent::Role::kFree},
};

// Its operators new and delete are aliases of these, which a program's own cannot be mistaken for.
inline constexpr AllocatorFunction kTcmallocFunctions[] = {
    {"tc_malloc_skip_new_handler", agent::Role::kMalloc},
    {"tc_new", agent::Role::kNew},
    {"tc_newarray", agent::Role::kNew},
    {"tc_new_nothrow", agent::Role::kNew},
    {"tc_newarray_nothrow", agent::Role::kNew},
    {"tc_new_aligned", agent::Role::kNewAligned},
    {"tc_newarray_aligned", agent::Role::kNewAligned},
    {"tc_new_aligned_nothrow", agent::Role::kNewAligned},
    {"tc_newarray_aligned_nothrow", agent::Role::kNewAligned},
    {"tc_delete", agent::Role::kFree},
    {"tc_deletearray", agent::Role::kFree},
    {"tc_delete_sized", agent::Role::kFree},
    {"tc_deletearray_sized", agent::Role::kFree},
    {"tc_delete_nothrow", agent::Role::kFree},
    {"tc_deletearray_nothrow", agent::Role::kFree},
    {"tc_delete_aligned", agent::Role::kFree},
    {"tc_deletearray_aligned", agent::Role::kFree},
    {"tc_delete_sized_aligned", agent::Role::kFree},
    {"tc_deletearray_sized_aligned", agent::Role::kFree},
    {"tc_delete_aligned_nothrow", agent::Role::kFree},
    {"tc_deletearray_aligned_nothrow", agent::Role::kFree},
};

// Where it differs from kCFunctions. These only wrap malloc or aligned_alloc.
inline constexpr AllocatorFunction kMuslFunctions[] = {
    {"calloc", agent::Role::kNestingCalloc, false},
    {"posix_memalign", agent::Role::kPosixMemalign, false},
    {"valloc", agent::Role::kPageAligned, false},
};

// mimalloc's are its own. Elsewhere they call realloc or malloc.
inline constexpr AllocatorFunction kMimallocOverrides[] = {
    {"reallocarray", agent::Role::kReallocArray, false},
};

// Those of its default heap. Which of them calls which differs between builds, but the first five
// only ever go on to a function that takes a heap. No such function is hooked, since
// mi_heap_destroy frees their blocks without naming them.
inline constexpr AllocatorFunction kMimallocFunctions[] = {
    {"mi_malloc", agent::Role::kMalloc},
    {"mi_malloc_aligned", agent::Role::kMalloc},
    {"mi_zalloc", agent::Role::kMalloc},
    {"mi_zalloc_aligned", agent::Role::kMalloc},
    {"mi_calloc", agent::Role::kCalloc},
    {"mi_malloc_small", agent::Role::kPageAligned},
    {"mi_zalloc_small", agent::Role::kPageAligned},
    {"mi_malloc_aligned_at", agent::Role::kPageAligned},
    {"mi_zalloc_aligned_at", agent::Role::kPageAligned},
    {"mi_valloc", agent::Role::kPageAligned, false},
    {"mi_pvalloc", agent::Role::kPageAligned, false},
    {"mi_umalloc", agent::Role::kPageAligned},
    {"mi_umalloc_small", agent::Role::kPageAligned},
    {"mi_uzalloc_small", agent::Role::kPageAligned},
    {"mi_umalloc_aligned", agent::Role::kPageAligned},
    {"mi_uzalloc_aligned", agent::Role::kPageAligned},
    {"mi_memalign", agent::Role::kAligned},
    {"mi_aligned_alloc", agent::Role::kAligned},
    {"mi_posix_memalign", agent::Role::kPosixMemalign},
    {"mi_mallocn", agent::Role::kNestingCalloc},
    {"mi_calloc_aligned", agent::Role::kNestingCalloc},
    {"mi_calloc_aligned_at", agent::Role::kNestingCalloc},
    {"mi_ucalloc", agent::Role::kNestingCalloc},
    {"mi_realloc", agent::Role::kRealloc},
    {"mi_reallocf", agent::Role::kRealloc},
    {"mi_rezalloc", agent::Role::kRealloc},
    {"mi_realloc_aligned", agent::Role::kRealloc},
    {"mi_realloc_aligned_at", agent::Role::kRealloc},
    {"mi_rezalloc_aligned", agent::Role::kRealloc},
    {"mi_rezalloc_aligned_at", agent::Role::kRealloc},
    {"mi_urealloc", agent::Role::kRealloc},
    {"mi_reallocn", agent::Role::kReallocArray},
    {"mi_reallocarray", agent::Role::kReallocArray, false},
    {"mi_recalloc", agent::Role::kReallocArray},
    {"mi_recalloc_aligned", agent::Role::kReallocArray},
    {"mi_strdup", agent::Role::kStrdup},
    {"mi_strndup", agent::Role::kStrdup},
    {"mi_free", agent::Role::kFree},
    {"mi_cfree", agent::Role::kFree},
    {"mi_ufree", agent::Role::kFree},
    {"mi_free_size", agent::Role::kFree},
    {"mi_free_aligned", agent::Role::kFree},
    {"mi_free_size_aligned", agent::Role::kFree},
    {"mi_free_small", agent::Role::kFree},
    {"mi_free_small_nonnull", agent::Role::kFree},
    {"mi_free_small_local", agent::Role::kFree},
    {"mi_free_small_local_nonnull", agent::Role::kFree},
    {"mi_new", agent::Role::kNew},
    {"mi_new_nothrow", agent::Role::kNew},
    {"mi_new_n", agent::Role::kNewArray},
    {"mi_new_aligned", agent::Role::kNewAligned},
    {"mi_new_aligned_nothrow", agent::Role::kNewAligned},
};

}  // namespace profd
