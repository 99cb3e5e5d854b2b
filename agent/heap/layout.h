// What the heap agent and profd share. The agent's memory maps one file, at equal offsets:
//
//   0                  its image: Settings, the entry table, code   read and execute
//   PROFD_HEAP_ALIVE   one flag, which a forked child sees cleared  private
//   PROFD_HEAP_SHARED  Shared                                       read and write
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
  // libc's ways to install a seccomp filter. Hooking them starts the agent before the filter does.
  kPrctl,
  kSyscall,
  kCount,
};

// Written only by profd.
struct Settings {
  // The unhooked functions that stand in for operator new, where an exception must not pass.
  uint64_t malloc;
  uint64_t aligned_alloc;
  // In the vDSO.
  uint64_t clock_gettime;
  uint64_t interval;
  uint64_t seed;
  // Every byte from a stack pointer in this range to its end is readable.
  uint64_t main_stack_start;
  uint64_t main_stack_end;
  uint32_t stack_bytes;
  // The limit once the ring is half full.
  uint32_t crowded_stack_bytes;
  // Where libc keeps the thread id, from the thread pointer. 0 if unknown.
  uint32_t tid_offset;
  uint32_t set_bits;
  uint64_t unused[2];
  uint64_t on;
};

struct ImageHeader {
  Settings settings;
  // From the start of the image, by Role.
  uint16_t entries[static_cast<int>(Role::kCount)];
};

// The agent has no thread-local storage, so each thread claims one of these by its thread pointer.
struct alignas(64) ThreadSlot {
  uint64_t owner;
  // An allocation at least this large is sampled. 0 during a call that may nest.
  uint64_t countdown;
  // Equal to `owner` during such a call.
  uint64_t busy;
  uint64_t random;
};

// These only grow, apart from the flags.
struct alignas(64) Tallies {
  uint64_t allocator_called;
  // Set before the target forbids itself the time-stamp counter.
  uint64_t coarse_clock;
  uint64_t slots_claimed;
  uint64_t thinned;
  uint64_t lost_frees;
  // Samples that found no room at all, and unbiased estimates of what they stood for.
  uint64_t lost_samples;
  uint64_t lost_bytes;
  uint64_t lost_objects;
};

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kThreadSlots = uint64_t{1} << PROFD_HEAP_THREAD_BITS;
inline constexpr uint64_t kMaxRingBytes = uint64_t{64} << 20;

// Only the pages in use take memory.
struct Shared {
  profd_ring ring;
  Tallies tallies;
  alignas(kPageSize) AddressSet::Filter filter;
  ThreadSlot threads[kThreadSlots];
  AddressSet::Table table;
  uint8_t records[kMaxRingBytes];
};

inline constexpr uint64_t kAgentSize = PROFD_HEAP_SHARED + sizeof(Shared);

enum RecordType : uint32_t { kSkipped, kAllocated, kFreed };

struct FreeRecord {
  profd_record header;
  uint64_t time;
  uint64_t address;
};

// Followed by the stack, from the return address up.
struct AllocationRecord {
  profd_record header;
  uint64_t time;
  // 0 if the address set had no room.
  uint64_t address;
  uint64_t size;
  // The hook's way back into the allocator, which tells the function.
  uint64_t original;
  uint64_t stack_pointer;
  // rbx, r12 to r15, rbp.
  uint64_t callee_saved[6];
  uint32_t tid;
  uint32_t stack_size;
  // If not 0, the sample was kept with probability max(size, interval) / 2^thinning.
  uint8_t thinning;
  uint8_t stack_cut;
};

// The bootstrap's state, in the unused end of a page of the target's own data.
struct Anchor {
  enum Claim : uint32_t { kIdle = 0, kRunning = 1, kFinished = 3 };

  // Where the agent is, once it is ready.
  uint64_t agent;
  uint64_t planned_agent;
  uint64_t script;
  // Of the last system call that the bootstrap made.
  int64_t result;
  Claim claim;
  uint16_t last_call;
  uint8_t armed;
  // The bootstrap opens the ring with this log2 of its capacity.
  uint8_t ring_order;
  // Tells this build of the agent from others.
  uint64_t signature;
};

// One system call of the bootstrap.
struct ScriptStep {
  uint32_t number;
  uint32_t flags;
  uint64_t arguments[6];
  uint64_t expected;
};

static_assert(sizeof(Settings) == PROFD_HEAP_SETTINGS_SIZE);
static_assert(offsetof(Settings, malloc) == PROFD_HEAP_SETTINGS_MALLOC);
static_assert(PROFD_HEAP_SHARED + offsetof(Shared, filter) == PROFD_HEAP_FILTER);
static_assert(PROFD_HEAP_SHARED + offsetof(Shared, threads) == PROFD_HEAP_THREADS);
static_assert(offsetof(Anchor, agent) == PROFD_ANCHOR_AGENT);
static_assert(offsetof(Anchor, planned_agent) == PROFD_ANCHOR_PLANNED_AGENT);
static_assert(offsetof(Anchor, script) == PROFD_ANCHOR_SCRIPT);
static_assert(offsetof(Anchor, result) == PROFD_ANCHOR_RESULT);
static_assert(offsetof(Anchor, claim) == PROFD_ANCHOR_CLAIM);
static_assert(offsetof(Anchor, last_call) == PROFD_ANCHOR_LAST_CALL);
static_assert(offsetof(Anchor, armed) == PROFD_ANCHOR_ARMED);
static_assert(offsetof(Anchor, ring_order) == PROFD_ANCHOR_RING_ORDER);
static_assert(offsetof(Shared, ring.head) == 0);
static_assert(sizeof(ScriptStep) == 64 && sizeof(ThreadSlot) == 64);

}  // namespace profd::agent
