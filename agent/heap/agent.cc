// The part of the heap agent that runs when a call is sampled, or may nest. It uses no library,
// lock or clock, and makes no system call. Of the target's memory it reads only pages that the
// thread has just used: those of its return address, its thread pointer, and a result of the
// allocator's.

#include "agent/heap/layout.h"
#include "agent/heap/sampling.h"
#include "agent/heap/x86_64/call.h"

extern "C" __attribute__((visibility("hidden"))) char profd_image[];

namespace profd::agent {
namespace {

// As the ring fills, in 256ths: stacks get shorter, then samples are thinned by half at every step,
// then they are only summed. The rest is kept for frees.
constexpr uint64_t kCrowdedFill = 64;
constexpr uint64_t kThinningFill = 144;
constexpr uint64_t kThinningStep = 4;
constexpr uint64_t kSummingFill = 224;
constexpr uint64_t kCrowdedStackBytes = 256;

// From 2 to 25 ms, by the processor.
constexpr int kLongestWait = 1 << 19;

// In place of the block that is being resized: the address of its FreeRecord, plus this.
constexpr uint64_t kIsRecord = 1;

template <typename T>
T& At(uint64_t offset) {
  return *reinterpret_cast<T*>(profd_image + offset);
}
Shared& TheShared() { return At<Shared>(PROFD_HEAP_SHARED); }
const Settings& TheSettings() { return TheShared().settings; }

uint64_t Load(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }

uint64_t Add(uint64_t& tally, uint64_t amount = 1) {
  return __atomic_fetch_add(&tally, amount, __ATOMIC_SEQ_CST);
}

AddressSet Sampled() {
  return TheShared().Sampled(__atomic_load_n(&TheSettings().is_dense, __ATOMIC_RELAXED) != 0);
}

profd_reservation Reserve(uint32_t size) {
  return profd_ring_reserve(&TheShared().ring, TheShared().records, size, 256);
}

// Nothing tells the agent that a thread has ended. When a run of slots is all taken, the newcomer
// takes the first: a countdown has no memory, so its owner, if alive, loses nothing.
ThreadSlot& OwnSlot() {
  constexpr int kProbes = 16;
  const uint64_t self = ThreadPointer();
  const uint64_t home = self * PROFD_HEAP_HASH >> (64 - PROFD_HEAP_THREAD_BITS);
  ThreadSlot* slot = nullptr;
  for (int probe = 0; probe <= kProbes; ++probe) {
    slot = &TheShared().threads[(home + probe % kProbes) % kThreadSlots];
    uint64_t owner = Load(slot->owner);
    if (owner - self <= 1) return *slot;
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
FreeRecord* BeginFree(uint64_t address) {
  if (!Sampled().Remove(address)) return nullptr;
  const profd_reservation reservation = Reserve(sizeof(FreeRecord));
  auto* record = reinterpret_cast<FreeRecord*>(reservation.record);
  if (record == nullptr) {
    Add(TheShared().tallies.lost_frees);
    return nullptr;
  }
  // It waits where the stamp will be, and never looks like one.
  record->header.stamp = reservation.position;
  record->address = address;
  return record;
}

void EndFree(FreeRecord& record, bool freed) {
  if (!freed && !Sampled().Insert(record.address)) freed = true;
  profd_ring_commit({&record.header, record.header.stamp}, freed ? kFreed : kSkipped);
}

// A block that held the point `countdown` bytes in is expected to hold (size - countdown) /
// interval more, and each point stands for `interval` bytes.
void TallyLost(uint64_t size, ThreadSlot& slot) {
  const uint64_t interval = TheSettings().interval;
  const uint64_t bytes = interval == 1 ? size : interval + size - slot.countdown;
  Tallies& tallies = TheShared().tallies;
  Add(tallies.lost_bytes, bytes);
  Add(tallies.lost_objects, size == 0 ? 1 : (bytes + NextRandom(slot.random) % size) / size);
  Add(tallies.lost_samples);
}

// The log2 of the weight that samples are thinned to at this fill, or 0.
uint8_t ThinningAt(uint64_t fill, uint64_t size) {
  if (fill < kThinningFill) return 0;
  const int bits = 64 - __builtin_clzll(TheSettings().interval | 16);
  const uint8_t thinning = bits + (fill - kThinningFill) / kThinningStep;
  return RoughWeight(size, TheSettings().interval) >> thinning == 0 ? thinning : 0;
}

// No allocator grants the size that this gives if it overflows.
uint64_t Product(uint64_t count, uint64_t size) {
  uint64_t product = 0;
  return __builtin_mul_overflow(count, size, &product) ? ~uint64_t{0} : product;
}

uint64_t StringSize(uint64_t address) {
  const volatile char* end = reinterpret_cast<const char*>(address);
  while (*end++ != '\0') {
  }
  return reinterpret_cast<uint64_t>(end) - address;
}

bool Reallocates(Role role) { return role == Role::kRealloc || role == Role::kReallocArray; }

bool MayThrow(Role role) {
  return role == Role::kNew || role == Role::kNewAligned || role == Role::kNewArray;
}

struct Block {
  // 0 if the call failed.
  uint64_t address;
  uint64_t size;
};

Block EndResize(const Call& call, uint64_t result) {
  uint64_t block = call.words[0];
  const uint64_t extra = call.words[2];
  const uint64_t size = Product(call.words[1], call.role() == Role::kReallocArray ? extra : 1);
  const bool in_place = call.role() == Role::kResizeInPlace;
  const bool succeeded = in_place ? result >= size : result != 0 || size == 0;
  if ((block & kIsRecord) != 0) {
    auto& record = *reinterpret_cast<FreeRecord*>(block - kIsRecord);
    block = record.address;
    EndFree(record, succeeded);
  }
  if (!in_place) return {result, size};
  return {succeeded ? block : 0, result - size < extra ? result : size + extra};
}

Block BlockOf(const Call& call, uint64_t result) {
  const uint64_t* words = call.words;
  switch (call.role()) {
    case Role::kRealloc:
    case Role::kReallocArray:
    case Role::kResizeInPlace:
      return EndResize(call, result);
    case Role::kStrdup:
      return {result, result != 0 ? StringSize(result) : 0};
    case Role::kPosixMemalign:
      return {static_cast<int>(result) == 0 ? *reinterpret_cast<uint64_t*>(words[0]) : 0, words[2]};
    case Role::kCalloc:
    case Role::kNestingCalloc:
    case Role::kNewArray:
      return {result, words[0] * words[1]};
    case Role::kAligned:
    case Role::kNewAligned:
      return {result, words[1]};
    default:
      return {result, words[0]};
  }
}

// Operator new takes the size first, and aligned_alloc the alignment.
void SwapIfAlignedNew(Call& call) {
  if (call.role() != Role::kNewAligned) return;
  const uint64_t first = call.words[0];
  call.words[0] = call.words[1];
  call.words[1] = first;
}

bool Churns(const Call& call) {
  const uint64_t path = PathOf(call.stack_pointer(), call.return_address());
  return Load(TheShared().churning[path % (sizeof(ChurningPaths) / sizeof(path))]) == path;
}

// Null if the sample is dropped.
AllocationRecord* ReserveAllocation(Call& call, ThreadSlot& slot) {
  const uint64_t fill = profd_ring_fill(&TheShared().ring);
  // A sample that is only summed has no record to carry the weight.
  if (fill < kThinningFill && Churns(call)) {
    if (NextRandom(slot.random) % kChurnRatio != 0) return nullptr;
    call.hook |= Call::kChurns;
  }
  const uint8_t thinning = ThinningAt(fill, call.words[1]);
  if (fill < kSummingFill && thinning != 0 &&
      NextRandom(slot.random) >> (64 - thinning) >=
          RoughWeight(call.words[1], TheSettings().interval)) {
    Add(TheShared().tallies.thinned);
    return nullptr;
  }
  uint64_t stack_size = kPageSize - call.stack_pointer() % kPageSize;
  if (fill >= kCrowdedFill && stack_size > kCrowdedStackBytes) stack_size = kCrowdedStackBytes;
  const profd_reservation reservation =
      fill < kSummingFill ? Reserve(sizeof(AllocationRecord) + stack_size) : profd_reservation{};
  auto* record = reinterpret_cast<AllocationRecord*>(reservation.record);
  if (record == nullptr) {
    TallyLost(call.words[1], slot);
    return nullptr;
  }
  record->header.type = kAllocated;
  record->address = call.words[0];
  record->thinning = thinning;
  record->churns = (call.hook & Call::kChurns) != 0;
  record->stack_size = stack_size;
  call.words[0] = profd_ring_stamp(reservation.position);
  CopyBytes(record + 1, call.stack_pointer(), stack_size);
  return record;
}

uint32_t ThreadId() {
  const uint64_t self = ThreadPointer();
  const uint32_t offset = TheSettings().tid_offset;
  const bool in_same_page = self % kPageSize + offset + sizeof(uint32_t) <= kPageSize;
  return offset != 0 && in_same_page ? *reinterpret_cast<const uint32_t*>(self + offset) : 0;
}

// libc keeps a thread's descriptor at the top of its stack.
Trap TrapFor(uint64_t stack_pointer) {
  constexpr uint64_t kMargin = 512;
  const Settings& settings = TheSettings();
  const bool on_main_stack =
      stack_pointer >= settings.main_stack_start && stack_pointer < settings.main_stack_end;
  const uint64_t top = on_main_stack ? settings.main_stack_end : ThreadPointer();
  return top - stack_pointer < kTrapUnitBytes - kMargin ? kShallowTrap : kDeepTrap;
}

// A profd that is dead or stopped costs one such wait.
void AwaitRoomForCopy(uint64_t made) {
  TrapCounts& counts = TheShared().traps;
  for (int turn = 0;; ++turn, Pause()) {
    const uint64_t read = Load(counts.read);
    const uint64_t window = Load(TheSettings().trap_window);
    if (window == 0 || made <= read + window || Load(counts.given_up) == read + 1) return;
    if (turn == kLongestWait) return __atomic_store_n(&counts.given_up, read + 1, __ATOMIC_RELAXED);
  }
}

}  // namespace

// entry.S takes a call through these three steps. None calls a function, so the stack that the
// agent takes is that of the largest.

struct Begun {
  // What to call with the Call's words as arguments, or 0 to leave the call to the allocator.
  uint64_t function;
  // Takes the place of the first of them afterwards.
  uint64_t first_word;
};

extern "C" [[gnu::flatten]] Begun ProfdBegin(Call& call) {
  if (Load(TheSettings().on) == 0) return {};
  const Role role = call.role();
  if (role != Role::kFree) {
    ThreadSlot& slot = OwnSlot();
    // The outer call counts the block. A signal handler's realloc must still give up its old one.
    if (slot.owner % 2 != 0 && !Reallocates(role)) return {};
    if (slot.owner % 2 != 0) call.hook |= Call::kNested;
    __atomic_store_n(&slot.owner, ThreadPointer() + 1, __ATOMIC_RELAXED);
  }
  if (role == Role::kFree || Reallocates(role) || role == Role::kResizeInPlace) {
    if (FreeRecord* record = BeginFree(call.words[0])) {
      if (role != Role::kFree) {
        return {call.original(), reinterpret_cast<uint64_t>(record) + kIsRecord};
      }
      EndFree(*record, true);
    }
    return {role == Role::kFree ? 0 : call.original(), call.words[0] & ~kIsRecord};
  }
  if (!MayThrow(role)) return {call.original(), call.words[0]};
  SwapIfAlignedNew(call);
  const uint64_t first = call.words[0];
  if (role == Role::kNewArray) call.words[0] = Product(first, call.words[1]);
  const Manifest& manifest = At<Manifest>(PROFD_HEAP_MANIFEST);
  return {role == Role::kNewAligned ? manifest.aligned_alloc : manifest.malloc, first};
}

enum class Next : uint32_t { kReturn, kRecord, kLeaveToAllocator };

// Unless it leaves the call to the allocator, the words become the block, its size and the result.
extern "C" [[gnu::flatten]] Next ProfdEnd(Call& call, uint64_t result) {
  const bool may_throw = result == 0 && MayThrow(call.role());
  if (may_throw) {
    SwapIfAlignedNew(call);
  } else {
    const Block block = BlockOf(call, result);
    call.words[0] = block.address;
    call.words[1] = block.size;
    call.words[2] = result;
  }
  if ((call.hook & Call::kNested) != 0) return Next::kReturn;
  ThreadSlot& slot = OwnSlot();
  const bool allocated = !may_throw && call.words[0] != 0;
  if (allocated && slot.countdown <= call.words[1]) return Next::kRecord;
  if (allocated) slot.countdown -= call.words[1];
  __atomic_store_n(&slot.owner, ThreadPointer(), __ATOMIC_RELEASE);
  return may_throw ? Next::kLeaveToAllocator : Next::kReturn;
}

struct Recorded {
  // Null if the sample was dropped. Its registers and its stamp are left to entry.S.
  AllocationRecord* record;
  const char* trap;
};

// The first two words become the record's stamp and the new TrapCounts::made.
extern "C" [[gnu::flatten]] Recorded ProfdRecord(Call& call) {
  ThreadSlot& slot = OwnSlot();
  AllocationRecord* record = ReserveAllocation(call, slot);
  slot.countdown = DrawCountdown(TheSettings().interval, slot.random);
  __atomic_store_n(&slot.owner, ThreadPointer(), __ATOMIC_RELEASE);
  if (record == nullptr) return {};
  if (!Sampled().Insert(record->address)) record->address = 0;
  record->size = call.words[1];
  record->original = call.original();
  record->stack_pointer = call.stack_pointer();
  record->tid = ThreadId();

  const Trap trap = TrapFor(call.stack_pointer());
  const uint64_t units = trap == kDeepTrap ? kDeepTrapUnits : 1;
  call.words[1] = Add(TheShared().traps.made, units) + units;
  AwaitRoomForCopy(call.words[1]);
  return {record, profd_image + At<ImageHeader>(0).traps[trap]};
}

}  // namespace profd::agent
