#include "symbolizer/unwind/cfi/general_rule.h"

#include <algorithm>

#include "arch/machine.h"

namespace profd {
namespace {

using Kind = FrameRow::Kind;
using Place = FrameRow::Place;

WalkEnd Failure(const Evaluation& evaluation) {
  return evaluation.left_the_copy ? WalkEnd::kCopyLimit : WalkEnd::kNoRule;
}

}  // namespace

GeneralRule::GeneralRule(const FrameRow& row, bool is_signal_frame)
    : row_(row), is_signal_frame_(is_signal_frame) {
  const auto keep_expression = [&](Place& place) {
    if (place.kind < Kind::kExpression) return;
    const Bytes expression = place.expression();
    place.number = std::ssize(expressions_);
    std::ranges::copy(expression, std::back_inserter(expressions_));
  };
  keep_expression(row_.cfa);
  std::ranges::for_each(row_.registers, keep_expression);
}

Evaluation GeneralRule::Compute(const Place& place, const Frame& frame,
                                std::optional<uint64_t> cfa) const {
  if (place.kind == Kind::kRegister) return {frame.Get(place.number)};
  if (place.kind < Kind::kExpression) return {cfa.value_or(0) + place.number};
  return Evaluate(Bytes(expressions_).subspan(place.number, place.expression_size), frame, cfa);
}

std::optional<WalkEnd> GeneralRule::Step(Frame& frame) const {
  Evaluation cfa = Compute(row_.cfa, frame, std::nullopt);
  if (!cfa.value) return Failure(cfa);
  if (row_.cfa.kind == Kind::kRegister) *cfa.value += row_.cfa_offset;

  Frame caller = frame;
  uint32_t kept = kCalleeSavedMask;
  Evaluation pc;
  Evaluation sp = cfa;
  for (size_t number = 0; number < kRegisterCount; ++number) {
    const Place& place = row_.registers[number];
    if (place.is_unchanged()) continue;
    const auto name = static_cast<Register>(number);
    const bool is_address = place.kind == Kind::kOffset || place.kind == Kind::kExpression;
    Evaluation result = Compute(place, frame, cfa.value);
    if (name == kProgramCounter || name == kStackPointer) {
      if (result.value && is_address) {
        result = {.value = frame.Load(*result.value), .left_the_copy = true};
      }
      (name == kProgramCounter ? pc : sp) = result;
    } else if (!result.value) {
      kept &= ~Frame::Bit(name);
    } else if (is_address) {
      caller.SetSavedAt(name, *result.value);
      kept |= Frame::Bit(name);
    } else {
      caller.Set(name, *result.value);
      kept |= Frame::Bit(name);
    }
  }
  if (!pc.value) return Failure(pc);
  if (!sp.value) return Failure(sp);
  // A handler may run on a stack of its own. vfork has popped its return address.
  if (!is_signal_frame_ && *sp.value < frame.sp()) return WalkEnd::kBadFrame;
  caller.Return(*pc.value, *sp.value, kept);
  frame = caller;
  return std::nullopt;
}

// The stack pointer is at a ucontext_t.
GeneralRule SignalFrameRule() {
  FrameRow row{.cfa = {.kind = Kind::kRegister, .number = kStackPointer}};
  int64_t offset = kSignalContextOffset;
  for (const Register name : kSignalContextRegisters) {
    row.registers[name] = {.kind = Kind::kOffset, .number = offset};
    offset += sizeof(uint64_t);
  }
  return {row, /*is_signal_frame=*/true};
}

}  // namespace profd
