#include "symbolizer/unwind/go_rules.h"

#include <algorithm>
#include <array>

namespace profd {
namespace {

// Each calls a function on a thread's system stack, and is the first frame of that stack.
constexpr std::array kStackSwitchers = {"runtime.systemstack", "runtime.mcall", "runtime.morestack",
                                        "runtime.asmcgocall", "runtime.clone"};

}  // namespace

std::optional<Rule> GoRuleAt(const GoFunctions& functions, FileAddress address, FrameSite site) {
  const std::optional<GoFunction> function = functions.At(address);
  if (!function) return std::nullopt;
  const std::optional<int32_t> size = functions.FrameSizeAt(*function, address);
  // C code that Go's linker has taken in is listed without sizes.
  if (!size) return std::nullopt;
  if (function->is_top_frame) return Rule{.kind = Rule::Kind::kOutermost};
  const bool after_call = site == FrameSite::kAfterCall;
  if (function->moves_stack) {
    if (!after_call) return Rule{};
    const bool is_first = std::ranges::count(kStackSwitchers, function->name) > 0;
    return Rule{.kind = is_first ? Rule::Kind::kOutermost : Rule::Kind::kFramePointerInCopy};
  }
  Rule rule{.kind = Rule::Kind::kOffset, .offset = *size + 8};
  if (after_call && *size > 0) rule.saved[kSavedFramePointer] = -2;
  return rule;
}

}  // namespace profd
