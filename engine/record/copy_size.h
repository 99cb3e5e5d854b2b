#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/clock.h"

namespace profd {

// Chooses the size of stack copies from what the walks have needed. It grows at the first stack
// that does not fit, and shrinks slowly: a sample takes its whole size in a ring, but a lost frame
// is worse than a wakeup.
class CopySize {
 public:
  void NoteWalk(uint64_t needed_bytes, bool was_cut) {
    deepest_ = std::max(deepest_, needed_bytes);
    was_cut_ |= was_cut;
    ++walks_;
  }

  bool may_change(MonoTime now) const {
    return was_cut_ || (walks_ >= kFewestWalks && now - since_ >= kTimeout);
  }

  // The size to use from now on. It starts a new observation.
  uint32_t Choose(uint32_t current, uint32_t affordable, MonoTime now) {
    const uint64_t chosen =
        was_cut_
            ? std::max<uint64_t>(current, std::min<uint64_t>(uint64_t{4} * current, affordable))
            : std::min<uint64_t>(current, std::bit_ceil(std::max(2 * deepest_, kSmallest)));
    *this = CopySize(now);
    return chosen;
  }

  explicit CopySize(MonoTime now) : since_(now) {}

 private:
  static constexpr uint64_t kSmallest = 16 * 1024;
  static constexpr uint64_t kFewestWalks = 1000;
  static constexpr auto kTimeout = std::chrono::seconds(10);

  MonoTime since_;
  uint64_t walks_ = 0;
  uint64_t deepest_ = 0;
  bool was_cut_ = false;
};

}  // namespace profd
