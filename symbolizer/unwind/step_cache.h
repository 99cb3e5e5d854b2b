#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "arch/unwind_rule.h"
#include "base/prefetch.h"

namespace profd {

// What nearly every rule comes down to, if of the registers only the frame pointer is wanted.
struct PlainStep {
  enum class Kind : uint8_t {
    // It needs the whole rule.
    kOther,
    // As Rule::Kind::kOffset, with one of these two for a base.
    kFromStackPointer,
    kFromFramePointer,
    // As Rule::Kind::kFramePointer.
    kAssumed,
  };

  static constexpr PlainStep Of(const Rule& rule) {
    if (rule.offset <= 0 || !std::in_range<uint16_t>(rule.offset)) return {};
    PlainStep step{.saved_frame_pointer = rule.saved[kSavedFramePointer],
                   .offset = static_cast<uint16_t>(rule.offset)};
    if (rule == kFramePointerStep) step.kind = Kind::kAssumed;
    if (rule.kind != Rule::Kind::kOffset) return step;
    if (rule.base == kStackPointer) step.kind = Kind::kFromStackPointer;
    if (rule.base == kFramePointer) step.kind = Kind::kFromFramePointer;
    return step;
  }

  Kind kind = Kind::kOther;
  int8_t saved_frame_pointer = 0;
  uint16_t offset = 0;
};

// Steps by a 32-bit key. A walk waits for each lookup before it can start the next, and finds the
// CPU's cache cold, so a key and its step share a word: one miss, where a general hash table takes
// two.
class StepCache {
 public:
  // Null if there is none. Key 0 never has one.
  const PlainStep* Find(uint32_t key) const {
    const Slot& slot = slots_[PositionOf(key)];
    return slot.key != 0 ? &slot.step : nullptr;
  }

  void Prefetch(uint32_t key) const { profd::Prefetch(&slots_[HomeOf(key)]); }

  void Add(uint32_t key, PlainStep step) {
    if (key == 0) return;
    if (++size_ > slots_.size() / 2) {
      --shift_;
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.key != 0) slots_[PositionOf(slot.key)] = slot;
      }
    }
    slots_[PositionOf(key)] = {key, step};
  }

  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    uint32_t key = 0;
    PlainStep step;
  };
  static_assert(sizeof(Slot) == 8);

  size_t HomeOf(uint32_t key) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return key * kGoldenRatio >> shift_;
  }

  // Of the key, or of the empty slot where it would go.
  size_t PositionOf(uint32_t key) const {
    size_t position = HomeOf(key);
    while (slots_[position].key != key && slots_[position].key != 0)
      position = (position + 1) & (slots_.size() - 1);
    return position;
  }

  // Leaves as many bits as there are slots.
  int shift_ = 60;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t size_ = 0;
};

}  // namespace profd
