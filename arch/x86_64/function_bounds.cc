#include "arch/function_bounds.h"

#include <algorithm>
#include <optional>
#include <set>

#include "arch/x86_64/instruction.h"

namespace profd {
namespace {

// A longer branch leads to a cold part, or is a tail call.
constexpr int64_t kLongestBranch = 8192;

struct Step {
  enum class Kind : uint8_t { kPlain, kPadding, kCall, kEnd };

  Kind kind = Kind::kPlain;
  size_t length = 1;
  // For a branch forwards, within the function: how far beyond this instruction it leads.
  std::optional<size_t> distance;
};

Step Decode(Bytes code) {
  const std::optional<ZydisDecodedInstruction> decoded = Instruction::DecodeInfo(code);
  if (!decoded) return {.kind = Step::Kind::kEnd};
  Step step{.length = decoded->length};
  const ZydisInstructionCategory category = decoded->meta.category;
  const ZydisMnemonic mnemonic = decoded->mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3) {
    step.kind = Step::Kind::kPadding;
  } else if (category == ZYDIS_CATEGORY_CALL) {
    step.kind = Step::Kind::kCall;
  } else if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
             mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_UD2) {
    step.kind = Step::Kind::kEnd;
  }
  const auto& operand = decoded->raw.imm[0];
  const bool stays_inside = category == ZYDIS_CATEGORY_COND_BR ||
                            (category == ZYDIS_CATEGORY_UNCOND_BR && operand.size == 8);
  if (stays_inside && operand.is_relative && operand.value.s >= 0 &&
      operand.value.s < kLongestBranch) {
    step.distance = operand.value.s;
  }
  return step;
}

size_t SkipPadding(Bytes code, size_t at) {
  while (at < code.size()) {
    const Step step = Decode(code.subspan(at));
    if (step.kind != Step::Kind::kPadding) break;
    at += step.length;
  }
  return at;
}

}  // namespace

size_t CertainFunctionLength(Bytes code) {
  std::set<size_t> targets;
  for (size_t at = 0; at < code.size();) {
    const Step step = Decode(code.subspan(at));
    at += step.length;
    // A jump may be a tail call, even a short one.
    if (step.distance && step.kind == Step::Kind::kPlain) targets.insert(at + *step.distance);
    if (step.kind != Step::Kind::kEnd && step.kind != Step::Kind::kCall) continue;
    const auto next = targets.lower_bound(at);
    // A call returns if the function has more to come.
    if (next == targets.end() || *next >= code.size() ||
        (step.kind == Step::Kind::kEnd && *next > SkipPadding(code, at))) {
      return at;
    }
  }
  return code.size();
}

std::vector<uint32_t> LikelyFunctionStarts(Bytes code) {
  std::vector<uint32_t> starts = {0};
  size_t furthest_target = 0;
  // What comes before the code may have ended a function.
  Step::Kind last = Step::Kind::kEnd;
  bool is_padded = false;
  for (size_t at = 0; at < code.size();) {
    // Zeros fill the space between sections.
    const bool is_fill = last == Step::Kind::kEnd && code[at] == 0;
    const Step step = is_fill ? Step{.kind = Step::Kind::kPadding} : Decode(code.subspan(at));
    if (step.kind != Step::Kind::kPadding) {
      const bool follows_end = last == Step::Kind::kEnd || (last == Step::Kind::kCall && is_padded);
      if (follows_end && at > furthest_target) starts.push_back(at);
      last = step.kind;
    }
    is_padded = step.kind == Step::Kind::kPadding;
    at += step.length;
    if (step.distance) furthest_target = std::max(furthest_target, at + *step.distance);
  }
  return starts;
}

}  // namespace profd
