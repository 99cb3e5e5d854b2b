// What the heap agent and profd share. The agent's memory maps one file, at equal offsets:
//
//   0                    its image: ImageHeader and code           read and execute
//   PROFD_HEAP_MANIFEST  Manifest                                  read and execute
//   PROFD_HEAP_STUBS     room for the stubs of later holds         read and execute
//   PROFD_HEAP_ALIVE     one flag, which a forked child sees as 0  private, read only
//   PROFD_HEAP_SHARED    Shared, or the start of it                read and write
#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/heap/address_set.h"
#include "agent/heap/offsets.h"
#include "agent/heap/ring.h"

namespace profd::agent {

// What a hooked function does. The entry table in entry.S is in this order.
enum class Role : uint8_t {
  // (size, ...) and (count, size). These call no other hooked function.
  kMalloc,
  kCalloc,
  // (block, ...)
  kFree,
  // (size, ...) and (size, alignment, ...). These may throw.
  kNew,
  kNewAligned,
  // (size), (alignment, size) and (&block, alignment, size).
  kPageAligned,
  kAligned,
  kPosixMemalign,
  // (block, size, ...) and jemalloc's xallocx(block, size, extra, ...).
  kRealloc,
  kResizeInPlace,
  // (count, size, ...). Unlike kCalloc, it may call another hooked function.
  kNestingCalloc,
  // (block, count, size, ...)
  kReallocArray,
  // Returns a string in a block of just its size.
  kStrdup,
  // (count, size). It may throw.
  kNewArray,
  kCount,
};

// The code with which a hook begins, as offsets in the image. profd copies it in front of the
// function's own first instructions, which it runs into unless the call is the agent's business.
struct HookTemplate {
  uint16_t start;
  // A `movabs` whose operand is to be the agent's address.
  uint16_t entry;
  uint16_t end;
};

// At a breakpoint on one of these, the kernel copies the stack for profd. Without one they only
// return. A copy takes its whole size in the kernel's ring, so shallow stacks have a trap of their
// own.
enum Trap : uint8_t { kShallowTrap, kDeepTrap, kTrapCount };
inline constexpr uint32_t kTrapUnitBytes = 16 << 10;
inline constexpr uint32_t kDeepTrapUnits = 4;

struct ImageHeader {
  uint64_t hash;
  uint16_t traps[kTrapCount];
  HookTemplate hooks[static_cast<int>(Role::kCount)];
};

// How the hooks reach this agent, so that a later profd can use it again. It never changes.
struct Manifest {
  struct Jump {
    // From the function's entry.
    int8_t offset;
    // 0 if there is no such jump.
    uint8_t size;
    uint8_t bytes[5];
  };
  struct Hook {
    // Runs the function unhooked. 0 if it has no hook.
    uint64_t original;
    Jump patch;
    // In the filler beside the function, if the patch is a short jump.
    Jump relay;
    // The hook repeats this much of the function.
    uint8_t prologue_size;
  };

  // Of the image, and of the functions that it is for. 0 if the hooks may not be placed again.
  uint64_t signature;
  // The unhooked functions that stand in for operator new, where an exception must not pass.
  uint64_t malloc;
  uint64_t aligned_alloc;
  Hook hooks[168];
};

// Written only by profd.
struct alignas(64) Settings {
  uint64_t interval;
  uint64_t seed;
  // The first thread's stack. It only picks the trap, and so may be wrong.
  uint64_t main_stack_start;
  uint64_t main_stack_end;
  // Where libc keeps the thread id, from the thread pointer. 0 if unknown.
  uint32_t tid_offset;
  // Whether the large table is in use.
  uint32_t is_dense;
  // If not 0, a sample waits a little while profd has this many units of copies still to read.
  uint64_t trap_window;
  uint64_t on;
};

// The agent has no thread-local storage, so each thread claims one of these by its thread pointer.
struct alignas(64) ThreadSlot {
  // One more during a call that may nest.
  uint64_t owner;
  // An allocation at least this large is sampled.
  uint64_t countdown;
  uint64_t random;
};

// These only grow, apart from the flags.
struct alignas(64) Tallies {
  uint64_t allocator_called;
  uint64_t slots_claimed;
  uint64_t thinned;
  uint64_t lost_frees;
  // Samples that found no room at all, and unbiased estimates of what they stood for.
  uint64_t lost_samples;
  uint64_t lost_bytes;
  uint64_t lost_objects;
};

// The stack copies in the kernel's rings, in units of kTrapUnitBytes.
struct alignas(64) TrapCounts {
  uint64_t made;
  // Written by profd.
  uint64_t read;
  // One more than `read` was when a wait for profd last ran out. Nobody waits until it moves.
  uint64_t given_up;
};

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kThreadSlots = uint64_t{1} << PROFD_HEAP_THREAD_BITS;
inline constexpr uint64_t kSmallRingBytes = uint64_t{4} << 20;
inline constexpr uint64_t kLargeRingBytes = uint64_t{64} << 20;
inline constexpr int kSmallSetBits = 18;

// Call paths of which only one sample in kChurnRatio is kept, each at its PathOf modulo the size.
using ChurningPaths = uint64_t[256];
inline constexpr uint64_t kChurnRatio = 8;

// Only the pages in use take memory.
struct Shared {
  profd_ring ring;
  Settings settings;
  Tallies tallies;
  TrapCounts traps;
  // Written only by profd.
  ChurningPaths churning;
  alignas(kPageSize) AddressSet::Filter filter;
  ThreadSlot threads[kThreadSlots];
  AddressSet::Table<kSmallSetBits> small_table;
  uint8_t records[kLargeRingBytes];
  AddressSet::Table<AddressSet::kMaxBits> large_table;

  AddressSet Sampled(bool is_dense) {
    return {filter, is_dense ? large_table : small_table,
            is_dense ? AddressSet::kMaxBits : kSmallSetBits};
  }
};

// How much a target maps: for the usual intervals, and for those that sample densely.
inline constexpr uint64_t kSmallAgentSize =
    PROFD_HEAP_SHARED + offsetof(Shared, records) + kSmallRingBytes;
inline constexpr uint64_t kLargeAgentSize = PROFD_HEAP_SHARED + sizeof(Shared);

enum RecordType : uint32_t { kSkipped, kAllocated, kFreed };

struct FreeRecord {
  profd_record header;
  uint64_t address;
};

// Followed by the stack, from the return address to the end of its page at most.
struct AllocationRecord {
  profd_record header;
  // 0 if the address set had no room.
  uint64_t address;
  uint64_t size;
  // The hook's way back into the allocator, which tells the function.
  uint64_t original;
  uint64_t stack_pointer;
  // As in kCalleeSaved.
  uint64_t callee_saved[6];
  uint32_t tid;
  uint16_t stack_size;
  // If not 0, the sample was kept with probability max(size, interval) / 2^thinning.
  uint8_t thinning;
  // If not 0, also with probability 1 / kChurnRatio.
  uint8_t churns;
};

static_assert(sizeof(Manifest) <= PROFD_HEAP_STUBS - PROFD_HEAP_MANIFEST);
static_assert(offsetof(Manifest, malloc) == PROFD_MANIFEST_MALLOC);
static_assert(offsetof(AllocationRecord, callee_saved) == PROFD_RECORD_CALLEE_SAVED);
static_assert(PROFD_HEAP_SHARED + offsetof(Shared, filter) == PROFD_HEAP_FILTER);
static_assert(PROFD_HEAP_SHARED + offsetof(Shared, threads) == PROFD_HEAP_THREADS);
static_assert(sizeof(ThreadSlot) == 64 && kSmallAgentSize % kPageSize == 0);

}  // namespace profd::agent
