#pragma once

#include <optional>
#include <vector>

#include "base/thread_state.h"
#include "symbolizer/unwind/cfi/expression.h"
#include "symbolizer/unwind/cfi/frame_program.h"

namespace profd {

// Any row of an unwind table. Linkage stubs, signal frames, vfork and functions that realign the
// stack need it.
class GeneralRule {
 public:
  // It copies the row's expressions.
  GeneralRule(const FrameRow& row, bool is_signal_frame);

  // Moves `frame` to its caller, or says why it cannot.
  std::optional<WalkEnd> Step(Frame& frame) const;

  // The caller did not call this frame: a signal interrupted it.
  bool is_signal_frame() const { return is_signal_frame_; }
  size_t bytes() const { return sizeof(*this) + expressions_.capacity(); }

 private:
  Evaluation Compute(const FrameRow::Place& place, const Frame& frame,
                     std::optional<uint64_t> cfa) const;

  // The `number` of a place that has an expression is its offset in `expressions_`.
  FrameRow row_;
  std::vector<uint8_t> expressions_;
  bool is_signal_frame_;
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
