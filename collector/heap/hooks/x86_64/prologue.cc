#include "collector/heap/hooks/prologue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "arch/x86_64/instruction.h"

namespace profd {
namespace {

// Bounds the code that a hook repeats.
constexpr uint64_t kLongestPath = 48;

std::optional<Instruction> DecodeAt(const FunctionCode& function, uint64_t offset) {
  return Instruction::Decode(function.bytes.subspan(offset), function.address + offset);
}

// The lowest offset past the entry that a branch in the function leads to.
absl::StatusOr<uint64_t> FirstBranchTarget(const FunctionCode& function) {
  if (function.size == 0 || function.bytes.size() < function.size) {
    return absl::InvalidArgumentError("its symbol does not describe plain code");
  }
  uint64_t first = UINT64_MAX;
  for (uint64_t offset = 0; offset < function.size;) {
    const std::optional<Instruction> instruction = DecodeAt(function, offset);
    if (!instruction) return absl::InvalidArgumentError("its code cannot be decoded");
    if (const auto target = instruction->BranchTarget(); target && *target > function.address) {
      first = std::min(first, *target - function.address);
    }
    offset += instruction->bytes().size();
  }
  return first;
}

// A call would leave a return address without unwind data.
bool CanMove(const Instruction& instruction) {
  switch (instruction.info().meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_CET:
      return false;
    default:
      return !instruction.BranchTarget() || instruction.Is(ZYDIS_MNEMONIC_JMP) ||
             instruction.Condition();
  }
}

// Follows a prologue for as long as it can be undone, so that running it again changes nothing.
class Rewinder {
 public:
  explicit Rewinder(FunctionCode::Ignored ignored) : ignored_(ignored) {
    // Of a free's arguments, the agent reads only the first.
    if (ignored == FunctionCode::kNull) needed_ &= ~Instruction::Bit(ZYDIS_REGISTER_RSI);
  }

  const std::vector<uint8_t>& undo() const { return undo_; }

  bool Pass(const Instruction& instruction) {
    const bool after_test = std::exchange(tested_argument_, false);
    const ZydisDecodedOperand* operands = instruction.operands().data();
    if (instruction.Is(ZYDIS_MNEMONIC_ENDBR64) || instruction.Is(ZYDIS_MNEMONIC_NOP)) return true;
    if (instruction.Is(ZYDIS_MNEMONIC_JZ)) return after_test && ignored_ == FunctionCode::kNull;
    if (instruction.Is(ZYDIS_MNEMONIC_JS)) return after_test && ignored_ == FunctionCode::kNegative;
    if (instruction.Is(ZYDIS_MNEMONIC_PUSH)) return PassPush(operands[0]);
    if (instruction.Is(ZYDIS_MNEMONIC_SUB) && instruction.OperandIs(0, ZYDIS_REGISTER_RSP) &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s > 0) {
      // ADD has the same encoding, apart from three bits of its third byte.
      undo_.insert(undo_.begin(), instruction.bytes().begin(), instruction.bytes().end());
      undo_[instruction.info().raw.modrm.offset] &= 0xc7;
      return true;
    }
    tested_argument_ = instruction.Is(ZYDIS_MNEMONIC_TEST) && IsIntact(ZYDIS_REGISTER_RDI) &&
                       instruction.OperandIs(0, ZYDIS_REGISTER_RDI) &&
                       instruction.OperandIs(1, ZYDIS_REGISTER_RDI);
    return PassArithmetic(instruction);
  }

 private:
  static constexpr uint8_t kStackPointerNumber = 4;

  // Register `to` holds what `from` does, or its lower half.
  struct Copy {
    uint8_t from;
    uint8_t to;
    bool partial;
  };

  static bool Has(uint32_t set, uint8_t number) { return (set >> number & 1) != 0; }

  bool IsIntact(ZydisRegister name) const { return (written_ & Instruction::Bit(name)) == 0; }

  bool PassPush(const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || operand.size != 64 ||
        operand.reg.value == ZYDIS_REGISTER_RSP || Instruction::Bit(operand.reg.value) == 0) {
      return false;
    }
    saved_ |= Instruction::Bit(operand.reg.value);
    const uint8_t number = ZydisRegisterGetId(operand.reg.value);
    undo_.insert(undo_.begin(), 0x58 | (number & 7));
    if (number >= 8) undo_.insert(undo_.begin(), 0x41);
    return true;
  }

  static bool IsPure(const Instruction& instruction) {
    constexpr ZydisMnemonic kPure[] = {
        ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_MOVZX, ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_LEA,
        ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_TEST,  ZYDIS_MNEMONIC_AND,    ZYDIS_MNEMONIC_OR,
        ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_ADD,   ZYDIS_MNEMONIC_SUB,    ZYDIS_MNEMONIC_SHL,
        ZYDIS_MNEMONIC_SHR, ZYDIS_MNEMONIC_MUL,   ZYDIS_MNEMONIC_IMUL,   ZYDIS_MNEMONIC_SETO};
    const auto has_other_effect = [](const ZydisDecodedOperand& operand) {
      return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 &&
             (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
              (Instruction::Bit(operand.reg.value) == 0 &&
               operand.reg.value != ZYDIS_REGISTER_RFLAGS));
    };
    return std::ranges::count(kPure, instruction.info().mnemonic) != 0 &&
           std::ranges::none_of(instruction.operands(), has_other_effect);
  }

  // A register may change if nobody needs its value (the caller, the agent, or the code so far), or
  // if a push or a copy has saved it.
  bool PassArithmetic(const Instruction& instruction) {
    if (!IsPure(instruction)) return false;
    const ZydisDecodedOperand& first = instruction.operands()[0];
    const bool zeroes = instruction.Is(ZYDIS_MNEMONIC_XOR) &&
                        first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        instruction.OperandIs(1, first.reg.value);
    const uint32_t reads = zeroes ? 0 : instruction.Reads();
    const std::optional<Copy> copy = CopyMadeBy(instruction);
    std::erase_if(copies_, [&](const Copy& old) { return old.partial && Has(reads, old.from); });
    needed_ |= reads & ~written_;
    for (uint8_t number = 0; number < 16; ++number) {
      if (!Has(instruction.Writes(), number)) continue;
      if (Has(needed_ & ~saved_, number) && !UndoFromCopy(number, instruction.Writes()))
        return false;
      std::erase_if(copies_,
                    [&](const Copy& old) { return old.from == number || old.to == number; });
    }
    written_ |= instruction.Writes();
    if (copy) copies_.push_back(*copy);
    return true;
  }

  // Half a register will do for an argument of which the function has read nothing else.
  std::optional<Copy> CopyMadeBy(const Instruction& instruction) const {
    const ZydisDecodedOperand* operands = instruction.operands().data();
    if (!(instruction.Is(ZYDIS_MNEMONIC_MOV) || instruction.Is(ZYDIS_MNEMONIC_MOVSXD)) ||
        operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER || operands[1].size < 32 ||
        instruction.Reads() == 0 || (instruction.Reads() & instruction.Writes()) != 0) {
      return std::nullopt;
    }
    const Copy copy{static_cast<uint8_t>(ZydisRegisterGetId(operands[1].reg.value)),
                    static_cast<uint8_t>(ZydisRegisterGetId(operands[0].reg.value)),
                    operands[1].size < 64};
    if (copy.from == kStackPointerNumber || (copy.partial && Has(needed_, copy.from))) return {};
    return copy;
  }

  bool UndoFromCopy(uint8_t number, uint32_t being_written) {
    const auto copy = std::ranges::find(copies_, number, &Copy::from);
    if (copy == copies_.end() || Has(being_written, copy->to)) return false;
    const std::array<uint8_t, 3> move = {
        static_cast<uint8_t>(0x48 | (copy->to >> 3) << 2 | number >> 3), 0x89,
        static_cast<uint8_t>(0xc0 | (copy->to & 7) << 3 | (number & 7))};
    undo_.insert(undo_.begin(), move.begin(), move.end());
    // The copy must now last until that move, whereas the register itself is free.
    needed_ |= 1U << copy->to;
    saved_ = (saved_ | 1U << number) & ~(1U << copy->to);
    return true;
  }

  FunctionCode::Ignored ignored_;
  bool tested_argument_ = false;
  // rbx, rsp, rbp, rsi, rdi, and r12 to r15.
  uint32_t needed_ = 0xf0f8;
  uint32_t saved_ = 0;
  uint32_t written_ = 0;
  std::vector<Copy> copies_;
  std::vector<uint8_t> undo_;
};

// The instructions that every call which matters runs first, and runs only then.
std::vector<PatchSite> InstructionsOnEntry(const FunctionCode& function, uint64_t first_target) {
  std::vector<PatchSite> sites;
  Rewinder rewinder(function.ignored);
  for (uint64_t offset = 0; offset < std::min({function.size, first_target, kLongestPath});) {
    const Instruction instruction = *DecodeAt(function, offset);
    const uint64_t end = offset + instruction.bytes().size();
    if (CanMove(instruction) && end <= first_target) {
      sites.push_back({offset, end, std::nullopt, rewinder.undo()});
    }
    if (!rewinder.Pass(instruction)) break;
    offset = end;
  }
  return sites;
}

void AddOneByteSites(const FunctionCode& function, const PatchSite& site, uint64_t jump_offset,
                     std::vector<OneByteSite>& sites) {
  constexpr uint8_t kJumpOpcode = 0xe9;
  if (jump_offset + kJumpSize > function.bytes.size()) return;
  std::array<uint8_t, kJumpSize> old{};
  std::ranges::copy(function.bytes.subspan(jump_offset, kJumpSize), old.begin());
  const auto add = [&](size_t index, uint8_t byte) {
    std::array<uint8_t, kJumpSize> jump = old;
    jump[index] = byte;
    const auto distance = ByteReader(Bytes(jump).subspan(1)).Read<int32_t>();
    sites.push_back(
        {site, jump_offset, jump, function.address + jump_offset + kJumpSize + distance});
  };
  if (old[0] != kJumpOpcode) return add(0, kJumpOpcode);
  // It is a jump already, and its last byte can send it any multiple of 16 MiB further.
  for (int step = 1; step < 128; ++step) {
    add(kJumpSize - 1, old.back() + step);
    add(kJumpSize - 1, old.back() - step);
  }
}

// A jump ignores REX and segment prefixes.
bool IsHarmlessPrefix(uint8_t byte) { return (byte & 0xf0) == 0x40 || byte == 0x64; }

// Filler inside the function would do too, but its unwind table describes it, and wrongly for a
// jump.
std::vector<int64_t> Paddings(const FunctionCode& function) {
  std::vector<int64_t> paddings;
  const uint64_t after = function.bytes.size() - function.size;
  if (after >= kJumpSize && DeadPadding(function.bytes) >= after) paddings.push_back(function.size);
  if (DeadPadding(function.preceding) >= kJumpSize) paddings.push_back(-kJumpSize);
  return paddings;
}

absl::Status NoSite() {
  return absl::FailedPreconditionError("its prologue has no instruction that is safe to replace");
}

}  // namespace

uint64_t DeadPadding(Bytes code) {
  uint64_t padding = 0;
  // Hand-written code may run through the filler into the next function.
  bool falls_through = true;
  while (!code.empty()) {
    const std::optional<Instruction> instruction = Instruction::Decode(code, 0);
    if (!instruction) return 0;
    code = code.subspan(instruction->bytes().size());
    if (instruction->Is(ZYDIS_MNEMONIC_NOP) || instruction->Is(ZYDIS_MNEMONIC_INT3)) {
      padding += instruction->bytes().size();
      continue;
    }
    padding = 0;
    // A last call is to a function that does not return, such as __stack_chk_fail.
    falls_through = !instruction->Is(ZYDIS_MNEMONIC_RET) && !instruction->Is(ZYDIS_MNEMONIC_JMP) &&
                    !instruction->Is(ZYDIS_MNEMONIC_UD2) && !instruction->Is(ZYDIS_MNEMONIC_CALL);
  }
  return falls_through ? 0 : padding;
}

std::vector<OneByteSite> FindOneByteSites(const FunctionCode& function) {
  const absl::StatusOr<uint64_t> first_target = FirstBranchTarget(function);
  if (!first_target.ok()) return {};
  // What follows may be the start of the next function, which may get a hook too.
  FunctionCode own = function;
  if (DeadPadding(own.bytes) < own.bytes.size() - own.size) own.bytes = own.bytes.first(own.size);
  std::vector<OneByteSite> sites;
  for (const PatchSite& site : InstructionsOnEntry(function, *first_target)) {
    AddOneByteSites(own, site, site.offset, sites);
    for (uint64_t at = site.offset; IsHarmlessPrefix(function.bytes[at]); ++at) {
      AddOneByteSites(own, site, at + 1, sites);
    }
  }
  // A debugger may put a breakpoint on any instruction, so a jump is best kept within its own.
  std::ranges::stable_partition(sites, [](const OneByteSite& each) {
    return each.jump_offset + kJumpSize <= each.site.resume;
  });
  return sites;
}

absl::StatusOr<PatchSite> FindPatchSite(const FunctionCode& function) {
  ASSIGN_OR_RETURN(const uint64_t first_target, FirstBranchTarget(function));
  const std::vector<PatchSite> sites = InstructionsOnEntry(function, first_target);
  for (const PatchSite& site : sites) {
    if (site.offset + kJumpSize <= site.resume) return site;
  }
  const std::vector<int64_t> paddings = Paddings(function);
  for (PatchSite site : sites) {
    const auto jump_end = static_cast<int64_t>(site.offset + kShortJumpSize);
    for (const int64_t padding : paddings) {
      site.padding = padding;
      if (site.offset + kShortJumpSize <= site.resume &&
          std::in_range<int8_t>(padding - jump_end)) {
        return site;
      }
    }
  }
  return NoSite();
}

absl::StatusOr<PatchSite> FindParkedSite(const FunctionCode& function) {
  ASSIGN_OR_RETURN(const uint64_t first_target, FirstBranchTarget(function));
  PatchSite site;
  while (site.resume < site.offset + kJumpSize) {
    if (site.resume >= function.size) return NoSite();
    const Instruction instruction = *DecodeAt(function, site.resume);
    const bool marks_entry = site.resume == 0 && instruction.Is(ZYDIS_MNEMONIC_ENDBR64);
    if (!marks_entry && !CanMove(instruction)) return NoSite();
    site.resume += instruction.bytes().size();
    if (marks_entry) site.offset = site.resume;
  }
  if (site.resume > first_target) return NoSite();
  return site;
}

std::vector<absl::StatusOr<PatchSite>> FindPatchSites(std::span<const FunctionCode> functions) {
  std::vector<absl::StatusOr<PatchSite>> sites;
  for (size_t i = 0; i < functions.size(); ++i) {
    sites.push_back(FindPatchSite(functions[i]));
    if (i == 0 || !sites[i].ok() || !sites[i - 1].ok()) continue;
    FunctionCode earlier = functions[i - 1];
    FunctionCode later = functions[i];
    if (sites[i - 1]->padding.value_or(0) <= 0 || sites[i]->padding.value_or(0) >= 0 ||
        earlier.address + earlier.size + 2 * kJumpSize <= later.address) {
      continue;
    }
    // Whichever can do without the filler between them does.
    earlier.bytes = earlier.bytes.first(earlier.size);
    earlier.preceding = later.preceding = {};
    if (absl::StatusOr<PatchSite> site = FindPatchSite(earlier); site.ok()) {
      sites[i - 1] = std::move(site);
    } else {
      sites[i] = FindPatchSite(later);
    }
  }
  return sites;
}

}  // namespace profd
