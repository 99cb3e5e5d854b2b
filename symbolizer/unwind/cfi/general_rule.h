#pragma once

#include <optional>
#include <vector>

#include "base/thread_state.h"
#include "symbolizer/unwind/cfi/expression.h"

namespace profd {

// Any row of an unwind table. Linkage stubs, signal frames, vfork and functions that realign the
// stack need it.
struct GeneralRule {
  struct RegisterRule {
    Register name;
    // Whether the expression gives the caller's value, or the address at which that is saved.
    bool is_address;
    Expression expression;
  };

  Expression cfa;
  // Callee-saved registers that are not listed are unchanged.
  std::vector<RegisterRule> registers;
  // The caller did not call this frame: a signal interrupted it.
  bool is_signal_frame = false;

  // Moves `frame` to its caller, or says why it cannot.
  std::optional<WalkEnd> Step(Frame& frame) const;
};

// For the code that a signal handler returns to, where that has no unwind entry.
GeneralRule SignalFrameRule();

// The mask of kCalleeSaved, for Frame::Return.
inline constexpr uint32_t kCalleeSavedMask = [] {
  uint32_t mask = 0;
  for (const Register name : kCalleeSaved) mask |= Frame::Bit(name);
  return mask;
}();

}  // namespace profd
