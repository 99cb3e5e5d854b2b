#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "arch/registers.h"

namespace profd {

// Follows words between the registers and the stack during a scan. Some runtimes hold a return
// address in a register while they rearrange the arguments below it.
class ValueTracker {
 public:
  // Where a word was when the scan began.
  struct Origin {
    enum class Kind : uint8_t { kUnknown, kRegister, kStack };
    Kind kind = Kind::kUnknown;
    // A Register, or an offset from the stack pointer.
    int64_t place = 0;
  };

  ValueTracker() {
    for (size_t i = 0; i < registers_.size(); ++i) {
      registers_[i] = {Origin::Kind::kRegister, static_cast<int64_t>(i)};
    }
  }

  // Offsets count from the stack pointer at the start, until LoseStack.
  Origin At(int64_t offset) const {
    const auto pushed = std::ranges::find(pushed_, offset, &Slot::offset);
    if (pushed != pushed_.end()) return pushed->origin;
    return offset >= 0 && knows_stack_ ? Origin{Origin::Kind::kStack, offset} : Origin{};
  }

  // `source` is kRegisterCount for anything but a register.
  void Push(int64_t offset, Register source) {
    const Slot slot{offset, source < registers_.size() ? registers_[source] : Origin{}};
    const auto old = std::ranges::find(pushed_, offset, &Slot::offset);
    if (old == pushed_.end()) return pushed_.push_back(slot);
    *old = slot;
  }

  void Set(Register name, Origin origin) {
    if (name < registers_.size()) registers_[name] = origin;
  }

  void LoseRegisters() { registers_ = {}; }

  // The stack pointer has moved by an unknown amount.
  void LoseStack() {
    knows_stack_ = false;
    pushed_.clear();
  }
  bool knows_stack() const { return knows_stack_; }

 private:
  struct Slot {
    int64_t offset = 0;
    Origin origin;
  };

  std::array<Origin, kRip> registers_;
  absl::InlinedVector<Slot, 4> pushed_;
  bool knows_stack_ = true;
};

}  // namespace profd
