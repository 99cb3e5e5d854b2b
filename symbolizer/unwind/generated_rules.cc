#include "symbolizer/unwind/generated_rules.h"

#include "arch/frame_scan.h"
#include "base/io/io_deadline.h"
#include "symbolizer/unwind/cfi/cfi.h"

namespace profd {
namespace {

constexpr size_t kMaxAddresses = 28'000;

// Of kind kNone unless the code's own table has a plain row for the address.
Rule PublishedRule(const GeneratedCode& code, VirtualAddress address) {
  const Ownership owner = code.published->OwnerAt(address, code.time);
  if (owner.kind != Ownership::Kind::kOwned || owner.code->details == nullptr) return {};
  const JitDetails& details = *owner.code->details;
  if (details.eh_frame.empty()) return {};
  const auto row =
      Cfi(details.eh_frame, {details.eh_frame_offset}).RowAt({address - owner.code->range.start});
  const Rule* rule = std::get_if<Rule>(&row);
  return rule != nullptr && rule->kind == Rule::Kind::kOffset ? *rule : Rule{};
}

}  // namespace

GeneratedRules::Known& GeneratedRules::Recall(const GeneratedCode& code,
                                              VirtualAddress instruction) {
  if (known_.size() >= kMaxAddresses) known_.clear();
  Known& known = known_[{code.program, instruction}];
  if (std::exchange(known.batch, batch_) == batch_) return known;
  Known fresh{.batch = batch_};
  fresh.was_read = code.memory.Read(instruction, fresh.first_bytes) > 0;
  if (fresh.was_read && (!known.was_read || fresh.first_bytes != known.first_bytes)) known = fresh;
  // Its record may have been late.
  if (known.published == Rule{}) known.published.reset();
  return known;
}

Rule GeneratedRules::RuleAt(const GeneratedCode& code, VirtualAddress address, FrameSite site) {
  if (AssumesFrame(code, site)) return kFramePointerStep;
  const bool after_call = site == FrameSite::kAfterCall;
  const bool has_tables = code.published != nullptr && code.published->has_unwind_tables();
  const bool stands_in_frame = after_call && code.keeps_frame_pointers;

  const VirtualAddress instruction = address + (after_call ? 1 : 0);
  const StallWatch watch;
  Known& known = Recall(code, instruction);
  std::optional<Rule>& scanned = known.scanned[static_cast<size_t>(site)];
  if (!scanned && known.was_read) scanned = ScanForRule(code.memory, instruction, site, Rule{});
  if (watch.stalled()) {
    known = {};
    return {};
  }
  const bool is_conclusive = scanned && scanned->kind != Rule::Kind::kNone;
  if (is_conclusive && (!stands_in_frame || scanned->kind == Rule::Kind::kFramePointer)) {
    return *scanned;
  }
  if (has_tables && !known.published) known.published = PublishedRule(code, address);
  if (known.published.value_or(Rule{}) != Rule{})
    return is_conclusive ? *scanned : *known.published;
  return code.keeps_frame_pointers ? kFramePointerStep : Rule{};
}

Rule GeneratedRules::RuleInHook(const GeneratedCode& code, VirtualAddress pc,
                                RuleInFile rule_in_file) {
  const StallWatch watch;
  Known& known = Recall(code, pc);
  std::optional<Rule>& scanned = known.scanned[static_cast<size_t>(FrameSite::kInterrupted)];
  if (!scanned && known.was_read) scanned = ScanHookForRule(code.memory, pc, rule_in_file);
  if (watch.stalled()) known = {};
  return scanned.value_or(Rule{});
}

bool GeneratedRules::FollowsCall(const GeneratedCode& code, VirtualAddress return_address) {
  const StallWatch watch;
  Known& known = Recall(code, return_address);
  if (!known.follows_call) {
    std::array<uint8_t, 1> probe{};
    known.follows_call = profd::FollowsCall(code.memory, return_address) ||
                         code.memory.Read(return_address, probe) == 0;
  }
  if (!watch.stalled()) return *known.follows_call;
  known = {};
  return false;
}

}  // namespace profd
