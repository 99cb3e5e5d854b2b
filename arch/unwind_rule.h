#pragma once

#include <array>
#include <cstdint>

#include "arch/registers.h"

namespace profd {

// A stack slot's size, and the multiple of it at which the stack pointer stands before a call.
inline constexpr int64_t kStackWord = 8;
inline constexpr int64_t kStackAlignment = 16;
// Where a call leaves its return address, from the caller's stack pointer.
inline constexpr int64_t kReturnAddressOffset = -kStackWord;

// How to step from one instruction's frame to its caller's. CFA is the caller's stack pointer.
struct Rule {
  enum class Kind : uint8_t {
    // Nothing is known about the frame.
    kNone,
    // It is the thread's first frame.
    kOutermost,
    // From unwind tables. CFA = base + offset; return address = [CFA - 8]; see `saved`.
    kOffset,
    // From unwind tables, for rows that do not fit kOffset. `offset` numbers a GeneralRule.
    kGeneral,
    // Assumed. CFA = fp + 16; return address = [CFA - 8]; fp = [CFA - 16].
    kFramePointer,
    // From reading the instructions. As kOffset, but of the registers only fp is recovered.
    kScanned,
    // As kScanned if that finds the address after a call, and otherwise as kFramePointer.
    kScannedIfPlausible,
    // The return address is in `base`, if that holds the address after a call, and otherwise as
    // kFramePointer. The caller's stack pointer is not known, so its own rule must not need it.
    kInRegister,
    // As kFramePointer, in a function whose frame may be on another stack.
    kFramePointerInCopy,
    // No call precedes this return address: whoever made a fiber's stack has put it there.
    kPlanted,
  };

  Kind kind = Kind::kNone;
  Register base = kStackPointer;
  // Register kCalleeSaved[i] = [CFA + 8 * saved[i]]. 0 means that it is unchanged.
  std::array<int8_t, kCalleeSaved.size()> saved{};
  int32_t offset = 0;

  bool operator==(const Rule&) const = default;
};

// The index of the frame pointer in Rule::saved.
inline constexpr size_t kSavedFramePointer = 0;
static_assert(kCalleeSaved[kSavedFramePointer] == kFramePointer);

inline constexpr Rule kFramePointerStep = [] {
  Rule rule{.kind = Rule::Kind::kFramePointer, .base = kFramePointer, .offset = 16};
  rule.saved[kSavedFramePointer] = -2;
  return rule;
}();

// For code that has pushed this many words since it was called, and has not set a frame pointer.
constexpr Rule AfterPushing(int32_t words, Rule::Kind kind) {
  return {.kind = kind, .offset = static_cast<int32_t>(kStackWord * (words + 1))};
}

// Where in its function a frame stands.
enum class FrameSite : uint8_t {
  // At any instruction: the leaf, or a frame that a signal interrupted.
  kInterrupted,
  kAfterCall,
};

}  // namespace profd
