// The part of the heap agent that runs when a call is sampled, or may nest. It is freestanding: it
// uses no library, lock or thread-local storage, and makes no system call.

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <ctime>

#include "agent/heap/layout.h"
#include "agent/heap/sampling.h"
#include "agent/heap/stack_bounds.h"
#include "agent/heap/x86_64/call.h"

extern "C" __attribute__((visibility("hidden"))) char profd_image[];

namespace profd::agent {
namespace {

// As the ring fills, in 256ths: stacks get shorter, then samples are thinned by half at every step,
// then they are only summed. The rest is kept for frees.
constexpr uint64_t kCrowdedFill = 128;
constexpr uint64_t kThinningFill = 144;
constexpr uint64_t kThinningStep = 4;
constexpr uint64_t kSummingFill = 224;

constexpr Outcome kPass = {};

const Settings& TheSettings() { return *reinterpret_cast<const Settings*>(profd_image); }
Shared& TheShared() { return *reinterpret_cast<Shared*>(profd_image + PROFD_HEAP_SHARED); }

AddressSet Sampled() {
  return AddressSet(TheShared().filter, TheShared().table, TheSettings().set_bits);
}

uint64_t Add(uint64_t& tally, uint64_t amount = 1) {
  return __atomic_fetch_add(&tally, amount, __ATOMIC_SEQ_CST);
}

uint64_t Now() {
  timespec time;
  const clockid_t clock =
      TheShared().tallies.coarse_clock ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
  reinterpret_cast<int (*)(clockid_t, timespec*)>(TheSettings().clock_gettime)(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

uint64_t Invoke(uint64_t function, const uint64_t* arguments) {
  return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t)>(function)(
      arguments[0], arguments[1], arguments[2], arguments[3]);
}

[[gnu::noinline]] profd_reservation Reserve(uint32_t size, uint64_t max_fill) {
  return profd_ring_reserve(&TheShared().ring, TheShared().records, size, max_fill);
}

// Nothing tells the agent that a thread has ended. When a run of slots is all taken, the newcomer
// takes the first: a countdown has no memory, so its owner, if alive, loses nothing.
ThreadSlot& SlotOf(uint64_t self) {
  constexpr int kProbes = 16;
  const uint64_t home = self * PROFD_HEAP_HASH >> (64 - PROFD_HEAP_THREAD_BITS);
  ThreadSlot* slot = nullptr;
  for (int probe = 0; probe <= kProbes; ++probe) {
    slot = &TheShared().threads[(home + probe % kProbes) % kThreadSlots];
    uint64_t owner = __atomic_load_n(&slot->owner, __ATOMIC_RELAXED);
    if (owner == self) return *slot;
    if ((owner == 0 || probe == kProbes) &&
        __atomic_compare_exchange_n(&slot->owner, &owner, self, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_RELAXED)) {
      break;
    }
  }
  uint64_t seed = TheSettings().seed + Add(TheShared().tallies.slots_claimed);
  slot->random = NextRandom(seed);
  slot->countdown = DrawCountdown(TheSettings().interval, slot->random);
  TheShared().tallies.allocator_called = 1;
  return *slot;
}

// Takes the free's place in the ring while the block is still held, so that it comes before any
// other thread's allocation at the same address. If there is no room, profd consults the set.
profd_reservation BeginFree(uint64_t address) {
  if (!Sampled().Remove(address)) return {};
  const uint64_t time = Now();
  const profd_reservation reservation = Reserve(sizeof(FreeRecord), 256);
  if (auto* record = reinterpret_cast<FreeRecord*>(reservation.record)) {
    record->time = time;
    record->address = address;
  } else {
    Add(TheShared().tallies.lost_frees);
  }
  return reservation;
}

void EndFree(profd_reservation reservation, uint64_t address, bool freed) {
  if (reservation.record == nullptr) return;
  if (!freed && !Sampled().Insert(address)) freed = true;
  profd_ring_commit(reservation, freed ? kFreed : kSkipped);
}

// A block that held the point `countdown` bytes in is expected to hold (size - countdown) /
// interval more, and each point stands for `interval` bytes.
void TallyLost(uint64_t size, uint64_t countdown, uint64_t& random) {
  const uint64_t interval = TheSettings().interval;
  const uint64_t bytes = interval == 1 ? size : interval + size - countdown;
  Tallies& tallies = TheShared().tallies;
  Add(tallies.lost_bytes, bytes);
  Add(tallies.lost_objects, size == 0 ? 1 : (bytes + NextRandom(random) % size) / size);
  Add(tallies.lost_samples);
}

// The log2 of the weight that samples are thinned to at this fill, or 0.
uint8_t ThinningAt(uint64_t fill, uint64_t size) {
  if (fill < kThinningFill) return 0;
  const int bits = 64 - __builtin_clzll(TheSettings().interval | 16);
  const uint8_t thinning = bits + (fill - kThinningFill) / kThinningStep;
  return RoughWeight(size, TheSettings().interval) >> thinning == 0 ? thinning : 0;
}

[[gnu::noinline]] void RecordAllocation(const Call& call, uint64_t address, uint64_t size,
                                        uint64_t countdown, uint64_t& random) {
  const Settings& settings = TheSettings();
  const uint64_t fill = profd_ring_fill(&TheShared().ring);
  if (fill >= kSummingFill) return TallyLost(size, countdown, random);
  const uint8_t thinning = ThinningAt(fill, size);
  if (thinning != 0 &&
      NextRandom(random) >> (64 - thinning) >= RoughWeight(size, settings.interval)) {
    Add(TheShared().tallies.thinned);
    return;
  }

  const uint64_t self = ThreadPointer();
  const uint64_t start = call.stack_pointer();
  const uint64_t end = StackEnd(start, self, settings);
  const uint64_t readable = (end != 0 ? end : ((start + 7) | (kPageSize - 1)) + 1) - start;
  const uint64_t limit = fill < kCrowdedFill ? settings.stack_bytes : settings.crowded_stack_bytes;
  const uint32_t stack_size = readable < limit ? readable : limit;

  const uint64_t time = Now();
  const profd_reservation reservation = Reserve(sizeof(AllocationRecord) + stack_size, 256);
  auto* record = reinterpret_cast<AllocationRecord*>(reservation.record);
  if (record == nullptr) return TallyLost(size, countdown, random);
  record->time = time;
  record->address = Sampled().Insert(address) ? address : 0;
  record->size = size;
  record->original = call.original;
  record->stack_pointer = start;
  for (int i = 0; i < 6; ++i) record->callee_saved[i] = call.callee_saved[i];
  record->tid =
      settings.tid_offset == 0 ? 0 : *reinterpret_cast<const uint32_t*>(self + settings.tid_offset);
  record->stack_size = stack_size;
  record->thinning = thinning;
  record->stack_cut = end == 0 || stack_size < readable;
  CopyBytes(record + 1, start, stack_size);
  profd_ring_commit(reservation, kAllocated);
}

struct Allocation {
  Outcome outcome;
  // 0 if the call failed.
  uint64_t address;
  uint64_t size;
};

Allocation Resize(const Call& call) {
  const auto [block, size, extra, fourth, fifth, sixth] = call.arguments;
  const profd_reservation reservation = BeginFree(block);
  const uint64_t result = Invoke(call.original, call.arguments);
  if (static_cast<Role>(call.role) == Role::kRealloc) {
    EndFree(reservation, block, result != 0 || size == 0);
    return {{result, 1}, result, size};
  }
  EndFree(reservation, block, result >= size);
  return {{result, 1}, result >= size ? block : 0, result - size < extra ? result : size + extra};
}

Allocation Allocate(const Call& call) {
  const uint64_t* arguments = call.arguments;
  const auto role = static_cast<Role>(call.role);
  if (role == Role::kRealloc || role == Role::kResizeInPlace) return Resize(call);
  if (role == Role::kNew || role == Role::kNewAligned) {
    const uint64_t swapped[4] = {arguments[1], arguments[0]};
    const uint64_t block = role == Role::kNew ? Invoke(TheSettings().malloc, arguments)
                                              : Invoke(TheSettings().aligned_alloc, swapped);
    return {{block, block != 0}, block, arguments[0]};
  }
  const uint64_t result = Invoke(call.original, arguments);
  if (role == Role::kPosixMemalign) {
    const bool succeeded = static_cast<int>(result) == 0;
    return {{result, 1}, succeeded ? *reinterpret_cast<uint64_t*>(arguments[0]) : 0, arguments[2]};
  }
  if (role == Role::kCalloc || role == Role::kNestingCalloc) {
    return {{result, 1}, result, arguments[0] * arguments[1]};
  }
  return {{result, 1}, result, arguments[role == Role::kAligned ? 1 : 0]};
}

Outcome OnAllocation(const Call& call) {
  const uint64_t self = ThreadPointer();
  ThreadSlot& slot = SlotOf(self);
  if (slot.busy == self) {
    // The outer call counts the block. A signal handler's realloc must still give up its old one.
    return static_cast<Role>(call.role) == Role::kRealloc ? Resize(call).outcome : kPass;
  }
  uint64_t countdown = slot.countdown;
  slot.busy = self;
  slot.countdown = 0;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);

  const Allocation allocation = Allocate(call);
  if (allocation.address != 0 && countdown > allocation.size) {
    countdown -= allocation.size;
  } else if (allocation.address != 0) {
    RecordAllocation(call, allocation.address, allocation.size, countdown, slot.random);
    countdown = DrawCountdown(TheSettings().interval, slot.random);
  }

  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (slot.busy == self) {
    slot.countdown = countdown;
    slot.busy = 0;
  }
  return allocation.outcome;
}

// Seccomp's strict mode, like PR_SET_TSC, makes a precise reading of the clock fault.
void WatchForClockBan(const Call& call) {
  const uint64_t* arguments = call.arguments;
  int number = SYS_prctl;
  if (static_cast<Role>(call.role) == Role::kSyscall) number = *arguments++;
  const int option = arguments[0];
  const int value = arguments[1];
  if (number == SYS_seccomp ? option == SECCOMP_SET_MODE_STRICT
                            : (option == PR_SET_SECCOMP && value == SECCOMP_MODE_STRICT) ||
                                  (option == PR_SET_TSC && value != PR_TSC_ENABLE)) {
    TheShared().tallies.coarse_clock = 1;
  }
}

}  // namespace

extern "C" Outcome ProfdIntercept(const Call& call) {
  const auto role = static_cast<Role>(call.role);
  if (role == Role::kPrctl || role == Role::kSyscall) {
    WatchForClockBan(call);
    return kPass;
  }
  if (__atomic_load_n(&TheSettings().on, __ATOMIC_ACQUIRE) == 0) return kPass;
  if (role != Role::kFree) return OnAllocation(call);
  EndFree(BeginFree(call.arguments[0]), call.arguments[0], true);
  return kPass;
}

}  // namespace profd::agent
