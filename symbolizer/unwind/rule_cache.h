#pragma once

#include <cstdint>
#include <vector>

#include "symbolizer/unwind/rule.h"

namespace profd {

// Rules by a 32-bit key. A walk waits for each lookup before it can start the next, and finds the
// CPU's cache cold, so a key and its rule share a cache line: one miss, where a general hash table
// takes two.
class RuleCache {
 public:
  // Null if there is none. Key 0 never has one.
  const Rule* Find(uint32_t key) const {
    const Slot& slot = slots_[PositionOf(key)];
    return slot.key != 0 ? &slot.rule : nullptr;
  }

  void Add(uint32_t key, const Rule& rule) {
    if (key == 0) return;
    if (++size_ > slots_.size() / 2) {
      std::vector<Slot> old(2 * slots_.size());
      slots_.swap(old);
      for (const Slot& slot : old) {
        if (slot.key != 0) slots_[PositionOf(slot.key)] = slot;
      }
    }
    slots_[PositionOf(key)] = {key, rule};
  }

  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    uint32_t key = 0;
    Rule rule;
  };
  static_assert(sizeof(Slot) == 16);

  // Of the key, or of the empty slot where it would go.
  size_t PositionOf(uint32_t key) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const size_t mask = slots_.size() - 1;
    size_t position = (key * kGoldenRatio >> 40) & mask;
    while (slots_[position].key != key && slots_[position].key != 0)
      position = (position + 1) & mask;
    return position;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t size_ = 0;
};

}  // namespace profd
