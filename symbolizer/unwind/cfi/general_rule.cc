#include "symbolizer/unwind/cfi/general_rule.h"

#include <dwarf.h>

#include "arch/machine.h"

namespace profd {
namespace {

WalkEnd Failure(const Evaluation& evaluation) {
  return evaluation.left_the_copy ? WalkEnd::kCopyLimit : WalkEnd::kNoRule;
}

}  // namespace

std::optional<WalkEnd> GeneralRule::Step(Frame& frame) const {
  const Evaluation frame_address = Evaluate(cfa, frame, std::nullopt);
  if (!frame_address.value) return Failure(frame_address);

  Frame caller = frame;
  uint32_t kept = kCalleeSavedMask;
  Evaluation pc;
  Evaluation sp = frame_address;
  for (const RegisterRule& rule : registers) {
    Evaluation result = Evaluate(rule.expression, frame, frame_address.value);
    if (rule.name == kProgramCounter || rule.name == kStackPointer) {
      if (result.value && rule.is_address) {
        result = {.value = frame.Load(*result.value), .left_the_copy = true};
      }
      (rule.name == kProgramCounter ? pc : sp) = result;
    } else if (!result.value) {
      kept &= ~Frame::Bit(rule.name);
    } else if (rule.is_address) {
      caller.SetSavedAt(rule.name, *result.value);
      kept |= Frame::Bit(rule.name);
    } else {
      caller.Set(rule.name, *result.value);
      kept |= Frame::Bit(rule.name);
    }
  }
  if (!pc.value) return Failure(pc);
  if (!sp.value) return Failure(sp);
  // A handler may run on a stack of its own. vfork has popped its return address.
  if (!is_signal_frame && *sp.value < frame.sp()) return WalkEnd::kBadFrame;
  caller.Return(*pc.value, *sp.value, kept);
  frame = caller;
  return std::nullopt;
}

// The stack pointer is at a ucontext_t.
GeneralRule SignalFrameRule() {
  GeneralRule rule{.cfa = {{DW_OP_bregx, kStackPointer, 0}}, .is_signal_frame = true};
  uint64_t offset = kSignalContextOffset;
  for (const Register name : kSignalContextRegisters) {
    rule.registers.push_back({name, true, {{DW_OP_bregx, kStackPointer, offset}}});
    offset += sizeof(uint64_t);
  }
  return rule;
}

}  // namespace profd
