#include "symbolizer/unwind/cfi/cfi.h"

#include <algorithm>
#include <utility>

#include "arch/machine.h"

namespace profd {
namespace {

using Kind = FrameRow::Kind;
using Place = FrameRow::Place;

std::optional<Rule> ToOffsetRule(const FrameRow& row) {
  const Place& return_address = row.registers[kProgramCounter];
  // longjmp and setcontext give the stack pointer a rule of its own.
  if (row.cfa.kind != Kind::kRegister || static_cast<uint64_t>(row.cfa.number) >= kRegisterCount ||
      !std::in_range<int32_t>(row.cfa_offset) || return_address.kind != Kind::kOffset ||
      return_address.number != kReturnAddressOffset ||
      !row.registers[kStackPointer].is_unchanged()) {
    return std::nullopt;
  }
  Rule rule{.kind = Rule::Kind::kOffset,
            .base = static_cast<Register>(row.cfa.number),
            .offset = static_cast<int32_t>(row.cfa_offset)};
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    const Place& place = row.registers[kCalleeSaved[i]];
    if (place.is_unchanged()) continue;
    const int64_t slot = place.kind == Kind::kOffset ? place.number : 0;
    if (slot == 0 || slot % kStackWord != 0 || !std::in_range<int8_t>(slot / kStackWord))
      return std::nullopt;
    rule.saved[i] = static_cast<int8_t>(slot / kStackWord);
  }
  return rule;
}

}  // namespace

std::optional<FrameEntry> Cfi::EntryAt(FileAddress address) {
  std::optional<FrameEntry> entry = eh_frame_.EntryAt(address);
  if (!entry && file_ != nullptr) {
    if (!debug_frame_) debug_frame_.emplace(*file_, FrameFormat::kDebugFrame);
    entry = debug_frame_->EntryAt(address);
  }
  return entry && entry->common->return_register == kProgramCounter ? entry : std::nullopt;
}

std::variant<Rule, GeneralRule> Cfi::RowAt(FileAddress address, bool* may_enter_handler) {
  const std::optional<FrameEntry> entry = EntryAt(address);
  FrameRow row;
  if (!entry || !RunFrameProgram(*entry, address, row) || row.cfa.kind == Kind::kUnspecified) {
    return Rule{};
  }
  // Only such a function saves just the two scratch registers that carry the exception.
  if (may_enter_handler != nullptr) {
    const auto is_saved = [&](Register name) { return row.registers[name].kind == Kind::kOffset; };
    *may_enter_handler = std::ranges::all_of(kExceptionRegisters, is_saved) &&
                         row.registers[kCallArguments[1]].is_unchanged();
  }
  const Place& return_address = row.registers[kProgramCounter];
  if (return_address.kind == Kind::kUndefined) return Rule{.kind = Rule::Kind::kOutermost};
  if (return_address.is_unchanged()) return Rule{};
  const bool is_signal_frame = entry->common->is_signal_frame;
  if (const std::optional<Rule> rule = ToOffsetRule(row); rule && !is_signal_frame) return *rule;
  return GeneralRule(row, is_signal_frame);
}

// Only the prologue has a row in which just the frame pointer is pushed.
std::optional<FileAddress> Cfi::WhereFramePointerIsSet(FileAddress address) {
  std::optional<FileAddress> found;
  const auto note_row = [&](const FrameRow& row, FileAddress end) {
    const std::optional<Rule> rule = ToOffsetRule(row);
    if (rule && (rule->base != kStackPointer || rule->offset < kFramePointerStep.offset)) return;
    const bool has_pushed_it =
        rule && rule->offset == kFramePointerStep.offset && rule->saved == kFramePointerStep.saved;
    found = has_pushed_it ? std::optional(end) : std::nullopt;
  };
  const std::optional<FrameEntry> entry = EntryAt(address);
  FrameRow row;
  return entry && RunFrameProgram(*entry, address, row, note_row) ? found : std::nullopt;
}

}  // namespace profd
