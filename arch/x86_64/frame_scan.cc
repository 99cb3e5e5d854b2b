#include "arch/frame_scan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "arch/x86_64/cached_decoder.h"
#include "arch/x86_64/instruction.h"
#include "arch/x86_64/value_tracker.h"

namespace profd {
namespace {

using Origin = ValueTracker::Origin;

constexpr int kMaxInstructions = 300;
// A call that builds the frame is one of a function's first instructions.
constexpr int kMaxBeforePrologueCall = 3;
constexpr Rule kFramed = kFramePointerStep;

// One way through the code. Offsets count from the stack pointer at the start of the scan.
struct Path {
  uint64_t pc = 0;
  int64_t sp = 0;
  // Where the caller's frame pointer is saved. Empty if the register holds it.
  std::optional<int64_t> saved_fp;
  bool pushed_fp = false;
  bool passed_call = false;
  ValueTracker values;
};

class Scanner {
 public:
  Scanner(const MemoryReader& code, FrameSite site, int executed = 0)
      : code_(code), decoder_(code), site_(site), executed_(executed) {}

  Scanner(const MemoryReader& code, RuleInFile rule_in_file)
      : Scanner(code, FrameSite::kInterrupted) {
    rule_in_file_.emplace(rule_in_file);
  }

  Rule Run(uint64_t pc, const Rule& otherwise) {
    paths_.push_back({.pc = StartFor(pc), .passed_call = site_ == FrameSite::kAfterCall});
    for (; executed_ < kMaxInstructions && !paths_.empty() && !rule_; ++executed_) {
      Path& path = paths_.back();
      InstructionSummary instruction;
      const bool is_decoded = decoder_.Decode(path.pc, instruction);
      path.pc += instruction.length;
      if (!is_decoded || !Execute(instruction, path)) paths_.pop_back();
    }
    return rule_.value_or(guess_.value_or(otherwise));
  }

 private:
  // Returns whether the path, which is the last, goes on.
  bool Execute(const InstructionSummary& instruction, Path& path) {
    for (unsigned left = instruction.written; left != 0; left &= left - 1) {
      path.values.Set(static_cast<Register>(std::countr_zero(left)), {});
    }
    switch (instruction.category) {
      case ZYDIS_CATEGORY_RET:
        return Conclude(ReturnAddressAt(path.sp, path, Rule::Kind::kScanned));
      case ZYDIS_CATEGORY_CALL:
        if (CallsPrologue(instruction, path)) {
          return Conclude(ReturnAddressAt(path.sp, path, Rule::Kind::kScanned));
        }
        // Its callee may pop arguments or never return, so what follows is weaker evidence.
        path.passed_call = true;
        path.values.LoseRegisters();
        return true;
      case ZYDIS_CATEGORY_COND_BR:
      case ZYDIS_CATEGORY_UNCOND_BR:
        return Branch(instruction, path);
      case ZYDIS_CATEGORY_PUSH:
        path.pushed_fp |= instruction.first.Is(ZYDIS_REGISTER_RBP);
        path.sp -= kStackWord;
        path.values.Push(path.sp, instruction.first.general);
        return true;
      case ZYDIS_CATEGORY_POP:
        if (instruction.first.Is(ZYDIS_REGISTER_RBP) && !path.pushed_fp) {
          if (!path.values.knows_stack()) return false;
          path.saved_fp = path.sp;
        }
        path.values.Set(instruction.first.general, path.values.At(path.sp));
        path.sp += kStackWord;
        return true;
      default:
        return ExecuteOther(instruction, path);
    }
  }

  bool ExecuteOther(const InstructionSummary& instruction, Path& path) {
    const ZydisMnemonic mnemonic = instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2 ||
        mnemonic == ZYDIS_MNEMONIC_HLT) {
      return false;
    }
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE) return Conclude(kFramed);
    if (mnemonic == ZYDIS_MNEMONIC_PUSHFQ) path.sp -= kStackWord;
    if (mnemonic == ZYDIS_MNEMONIC_POPFQ) path.sp += kStackWord;
    if (instruction.Writes(ZYDIS_REGISTER_RSP)) return MoveStackPointer(instruction, path);
    path.pushed_fp |= mnemonic == ZYDIS_MNEMONIC_MOV && instruction.second.Is(ZYDIS_REGISTER_RBP) &&
                      instruction.first.IsMemoryAt(ZYDIS_REGISTER_RSP);
    if (!instruction.Writes(ZYDIS_REGISTER_RBP)) return true;
    if (std::optional<int64_t> offset = instruction.CopiesFrom(ZYDIS_REGISTER_RSP)) {
      // A prologue after a call belongs to the next function: that call did not return.
      if (path.passed_call) return false;
      *offset += AddedToFramePointerAt(path.pc);
      if (!path.pushed_fp) path.saved_fp = path.sp + *offset;
      return Conclude(ReturnAddressAt(path.sp + *offset + kStackWord, path, Rule::Kind::kScanned));
    }
    const bool unlinks_frame =
        instruction.LoadsFrom(ZYDIS_REGISTER_RBP) && instruction.second.value == 0;
    return !unlinks_frame || Conclude(kFramed);
  }

  // V8's baseline code has a callee build its frame. That callee takes its own return address off
  // the stack, and so seems to return to the word above.
  bool CallsPrologue(const InstructionSummary& call, const Path& path) const {
    const std::optional<int64_t> distance = call.first.immediate();
    if (!distance || path.passed_call || executed_ > kMaxBeforePrologueCall) return false;
    const Rule callee = Scanner(code_, FrameSite::kInterrupted, kMaxBeforePrologueCall + 1)
                            .Run(path.pc + *distance, {});
    return callee == AfterPushing(1, Rule::Kind::kScanned);
  }

  bool MoveStackPointer(const InstructionSummary& instruction, Path& path) {
    // An interpreter keeps its stack pointer in its frame across a call.
    if (instruction.CopiesFrom(ZYDIS_REGISTER_RBP) || instruction.LoadsFrom(ZYDIS_REGISTER_RBP)) {
      return Conclude(kFramed);
    }
    const std::optional<int64_t> change = instruction.AddsTo(ZYDIS_REGISTER_RSP);
    path.sp += change.value_or(0);
    if (!change) path.values.LoseStack();
    return true;
  }

  // HotSpot's leaf methods set their frame pointer in two steps: a copy, and then this.
  int64_t AddedToFramePointerAt(uint64_t pc) {
    InstructionSummary next;
    const bool adds = decoder_.Decode(pc, next) && next.mnemonic == ZYDIS_MNEMONIC_ADD &&
                      next.first.Is(ZYDIS_REGISTER_RBP);
    return adds ? next.second.immediate().value_or(0) : 0;
  }

  // The copy changes nothing that the scan relies on, so between the two it may start there.
  uint64_t StartFor(uint64_t pc) {
    constexpr uint64_t kCopyLength = 3;
    InstructionSummary copy;
    const bool is_between = AddedToFramePointerAt(pc) != 0 &&
                            decoder_.Decode(pc - kCopyLength, copy) && copy.length == kCopyLength &&
                            copy.Writes(ZYDIS_REGISTER_RBP) &&
                            copy.CopiesFrom(ZYDIS_REGISTER_RSP) == 0;
    return is_between ? pc - kCopyLength : pc;
  }

  bool Branch(const InstructionSummary& instruction, Path& path) {
    const bool conditional = instruction.category == ZYDIS_CATEGORY_COND_BR;
    const std::optional<int64_t> distance = instruction.first.immediate();
    if (!distance) {
      // A tail call, as in a linkage stub or a bytecode handler. It may be a jump table, though.
      if (!conditional) Guess(path.sp, path);
      return conditional;
    }
    const uint64_t target = path.pc + *distance;
    if (const std::optional<Rule> rule = RuleThroughFile(target, path)) return Conclude(rule);
    if (std::ranges::find(jumped_to_, target) != jumped_to_.end()) return conditional;
    jumped_to_.push_back(target);
    const uint64_t next = std::exchange(path.pc, target);
    // The way straight on goes first.
    if (conditional) paths_.emplace_back(Path(path)).pc = next;
    return true;
  }

  // Empty unless `target` lies in a file that has a plain rule for it.
  std::optional<Rule> RuleThroughFile(uint64_t target, Path path) const {
    if (!rule_in_file_) return std::nullopt;
    const Rule there = (*rule_in_file_)(target);
    if (there.kind == Rule::Kind::kFramePointer) return there;
    if (there.kind != Rule::Kind::kOffset && there.kind != Rule::Kind::kScanned)
      return std::nullopt;
    if (there.base == kFramePointer && there.offset == kFramed.offset) return kFramed;
    if (there.base != kStackPointer) return std::nullopt;
    const int64_t cfa = path.sp + there.offset;
    const int64_t slot = cfa + kStackWord * there.saved[kSavedFramePointer];
    // A slot that the path has yet to fill is below the stack pointer.
    if (!path.saved_fp && slot != cfa && slot >= 0) path.saved_fp = slot;
    return ReturnAddressAt(cfa - kStackWord, path, Rule::Kind::kScanned);
  }

  // Empty if the path has lost track of that word.
  std::optional<Rule> ReturnAddressAt(int64_t offset, const Path& path, Rule::Kind kind) const {
    const Origin origin = path.values.At(offset);
    if (origin.kind == Origin::Kind::kRegister && !path.saved_fp) {
      return Rule{.kind = Rule::Kind::kInRegister, .base = static_cast<Register>(origin.place)};
    }
    if (origin.kind != Origin::Kind::kStack) return std::nullopt;
    const int64_t cfa = origin.place + kStackWord;
    const int64_t fp_slot = path.saved_fp ? (*path.saved_fp - cfa) / kStackWord : 0;
    // A frame is a multiple of 16 bytes whenever it calls.
    if (!std::in_range<int32_t>(cfa) || !std::in_range<int8_t>(fp_slot) ||
        (site_ == FrameSite::kAfterCall && cfa % kStackAlignment != 0)) {
      return std::nullopt;
    }
    Rule rule{.kind = path.passed_call ? Rule::Kind::kScannedIfPlausible : kind,
              .offset = static_cast<int32_t>(cfa)};
    rule.saved[kSavedFramePointer] = static_cast<int8_t>(fp_slot);
    return rule;
  }

  bool Conclude(const std::optional<Rule>& rule) {
    rule_ = rule;
    return false;
  }

  // Used if no other path concludes.
  void Guess(int64_t offset, const Path& path) {
    if (guess_ || (path.passed_call && !path.saved_fp)) return;
    guess_ = ReturnAddressAt(offset, path, Rule::Kind::kScannedIfPlausible);
  }

  const MemoryReader& code_;
  CachedDecoder decoder_;
  FrameSite site_;
  int executed_;
  std::optional<RuleInFile> rule_in_file_;
  // The last is followed first.
  std::vector<Path> paths_;
  std::vector<uint64_t> jumped_to_;
  std::optional<Rule> rule_;
  std::optional<Rule> guess_;
};

}  // namespace

Rule ScanForRule(const MemoryReader& code, uint64_t pc, FrameSite site, const Rule& otherwise) {
  return Scanner(code, site).Run(pc, otherwise);
}

Rule ScanHookForRule(const MemoryReader& code, uint64_t pc, RuleInFile rule_in_file) {
  return Scanner(code, rule_in_file).Run(pc, {});
}

bool FollowsCall(const MemoryReader& code, uint64_t address) {
  std::array<uint8_t, 7> before{};
  if (code.Read(address - before.size(), before) != before.size()) return false;
  // Without their prefixes, calls have these lengths.
  return std::ranges::any_of(std::array<size_t, 6>{5, 2, 3, 6, 4, 7}, [&](size_t length) {
    const auto info = Instruction::DecodeInfo(Bytes(before).last(length));
    return info && info->mnemonic == ZYDIS_MNEMONIC_CALL && info->length == length;
  });
}

}  // namespace profd
