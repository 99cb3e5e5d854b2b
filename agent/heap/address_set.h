#pragma once

#include <cstdint>

#include "agent/heap/offsets.h"

namespace profd::agent {

// The addresses of the sampled blocks that are live. Exact, lock-free, and a view of shared memory.
// Nobody may insert an address while another thread inserts or removes the same one, which holds
// for a block that has not been returned yet.
class AddressSet {
 public:
  static constexpr int kMaxBits = 21;
  // An address lies within this many slots of its home, and all are searched: no tombstones.
  static constexpr int kWindow = 64;

  // Counts the members by the top bits of their hash, so that most frees read one byte. The members
  // of one count share 32 homes at most, so it cannot overflow.
  using Filter = uint8_t[1 << PROFD_HEAP_FILTER_BITS];
  template <int kBits>
  using Table = uint64_t[(1 << kBits) + 512];

  // `table` is a Table of at least `bits`.
  AddressSet(Filter& filter, uint64_t* table, int bits)
      : filter_(filter), table_(table), bits_(bits) {}

  bool Contains(uint64_t address) const { return Find(address) != nullptr; }

  // False if there is no room.
  bool Insert(uint64_t address) {
    if (Contains(address)) return true;
    for (uint64_t *slot = Home(address), *end = slot + kWindow; slot != end; ++slot) {
      if (Replace(slot, 0, address)) {
        __atomic_fetch_add(Count(address), 1, __ATOMIC_RELAXED);
        return true;
      }
    }
    return false;
  }

  bool Remove(uint64_t address) {
    uint64_t* slot = Find(address);
    return slot != nullptr && Vacate(slot, address);
  }

  // Safe while others remove. It touches only the pages that have members.
  void Clear() {
    constexpr int kShift = 64 - PROFD_HEAP_FILTER_BITS;
    for (uint64_t count = 0; count < sizeof(Filter); ++count) {
      if (__atomic_load_n(&filter_[count], __ATOMIC_RELAXED) == 0) continue;
      uint64_t* end = &table_[(((count + 1) << kShift) - 1) >> (64 - bits_)] + kWindow;
      for (uint64_t* slot = &table_[count << kShift >> (64 - bits_)]; slot != end; ++slot) {
        if (const uint64_t address = __atomic_load_n(slot, __ATOMIC_RELAXED)) Vacate(slot, address);
      }
    }
  }

 private:
  static bool Replace(uint64_t* slot, uint64_t from, uint64_t to) {
    return __atomic_load_n(slot, __ATOMIC_RELAXED) == from &&
           __atomic_compare_exchange_n(slot, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
  }

  uint8_t* Count(uint64_t address) const {
    return &filter_[address * PROFD_HEAP_HASH >> (64 - PROFD_HEAP_FILTER_BITS)];
  }

  uint64_t* Home(uint64_t address) const {
    return &table_[address * PROFD_HEAP_HASH >> (64 - bits_)];
  }

  uint64_t* Find(uint64_t address) const {
    if (address == 0 || __atomic_load_n(Count(address), __ATOMIC_RELAXED) == 0) return nullptr;
    for (uint64_t *slot = Home(address), *end = slot + kWindow; slot != end; ++slot) {
      if (__atomic_load_n(slot, __ATOMIC_RELAXED) == address) return slot;
    }
    return nullptr;
  }

  bool Vacate(uint64_t* slot, uint64_t address) {
    if (!Replace(slot, address, 0)) return false;
    __atomic_fetch_sub(Count(address), 1, __ATOMIC_RELAXED);
    return true;
  }

  uint8_t* filter_;
  uint64_t* table_;
  int bits_;
};

}  // namespace profd::agent
