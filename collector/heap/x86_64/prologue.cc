#include "collector/heap/x86_64/prologue.h"

#include <algorithm>

#include "collector/heap/x86_64/instruction.h"

namespace profd {
namespace {

// Bounds the code that a hook repeats.
constexpr uint64_t kLongestPath = 48;

std::optional<Instruction> DecodeAt(const FunctionCode& function, uint64_t offset) {
  return Instruction::Decode(function.bytes.subspan(offset), function.address + offset);
}

// The lowest offset past the entry that a branch in the function leads to.
absl::StatusOr<uint64_t> FirstBranchTarget(const FunctionCode& function) {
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

// Padding inside a function would do too, but unwind tables describe it, and wrongly for a jump.
bool HasPadding(const FunctionCode& function) {
  for (uint64_t offset = function.size; offset < function.bytes.size();) {
    const std::optional<Instruction> filler = DecodeAt(function, offset);
    if (!filler || !(filler->Is(ZYDIS_MNEMONIC_NOP) || filler->Is(ZYDIS_MNEMONIC_INT3))) {
      return false;
    }
    offset += filler->bytes().size();
  }
  return function.bytes.size() >= function.size + kJumpSize;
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
  explicit Rewinder(bool ignores_null) : ignores_null_(ignores_null) {}

  const std::vector<uint8_t>& undo() const { return undo_; }

  bool Pass(const Instruction& instruction) {
    const bool after_null_test = std::exchange(tested_null_, false);
    const ZydisDecodedOperand* operands = instruction.operands().data();
    if (instruction.Is(ZYDIS_MNEMONIC_ENDBR64) || instruction.Is(ZYDIS_MNEMONIC_NOP)) return true;
    if (instruction.Is(ZYDIS_MNEMONIC_JZ)) return after_null_test && ignores_null_;
    if (instruction.Is(ZYDIS_MNEMONIC_PUSH)) return PassPush(operands[0]);
    if (instruction.Is(ZYDIS_MNEMONIC_SUB) && instruction.OperandIs(0, ZYDIS_REGISTER_RSP) &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s > 0) {
      // ADD has the same encoding, apart from three bits of its third byte.
      undo_.insert(undo_.begin(), instruction.bytes().begin(), instruction.bytes().end());
      undo_[instruction.info().raw.modrm.offset] &= 0xc7;
      return true;
    }
    tested_null_ = instruction.Is(ZYDIS_MNEMONIC_TEST) && IsIntact(ZYDIS_REGISTER_RDI) &&
                   instruction.OperandIs(0, ZYDIS_REGISTER_RDI) &&
                   instruction.OperandIs(1, ZYDIS_REGISTER_RDI);
    return PassArithmetic(instruction);
  }

 private:
  bool IsIntact(ZydisRegister name) const { return (written_ & Instruction::Bit(name)) == 0; }

  bool PassPush(const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || operand.size != 64 ||
        operand.reg.value == ZYDIS_REGISTER_RSP || Instruction::Bit(operand.reg.value) == 0) {
      return false;
    }
    if (IsIntact(operand.reg.value)) saved_ |= Instruction::Bit(operand.reg.value);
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

  // A register may change if a push has saved it, or if nobody needs its first value: the caller,
  // the agent (which reads two arguments before it could know), or the code so far.
  bool PassArithmetic(const Instruction& instruction) {
    if (!IsPure(instruction)) return false;
    const ZydisDecodedOperand& first = instruction.operands()[0];
    const bool zeroes = instruction.Is(ZYDIS_MNEMONIC_XOR) &&
                        first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        instruction.OperandIs(1, first.reg.value);
    if (!zeroes) needed_ |= instruction.Reads() & ~written_;
    if ((instruction.Writes() & needed_ & ~saved_) != 0) return false;
    written_ |= instruction.Writes();
    return true;
  }

  bool ignores_null_;
  bool tested_null_ = false;
  // rbx, rsp, rbp, rsi, rdi, and r12 to r15.
  uint32_t needed_ = 0xf0f8;
  uint32_t saved_ = 0;
  uint32_t written_ = 0;
  std::vector<uint8_t> undo_;
};

bool FitsIn(uint64_t block, VirtualAddress address, uint64_t size) {
  return address % block + size <= block;
}

// Lower is better. Processors promise that fetching sees all or none of a store to an aligned
// word; in a cache line they merely do. A long jump leaves nothing behind when it is restored.
int Rank(const FunctionCode& function, const PatchSite& site) {
  return (FitsIn(8, function.address + site.offset, site.patch_size()) ? 0 : 2) +
         (site.padding ? 1 : 0);
}

std::vector<PatchSite> SingleInstructionSites(const FunctionCode& function, uint64_t first_target) {
  const bool has_padding = HasPadding(function);
  std::vector<PatchSite> sites;
  Rewinder rewinder(function.ignores_null);
  for (uint64_t offset = 0; offset < std::min({function.size, first_target, kLongestPath});) {
    const Instruction instruction = *DecodeAt(function, offset);
    const uint64_t end = offset + instruction.bytes().size();
    const auto offer = [&](std::optional<uint64_t> padding) {
      const PatchSite site{offset, end, padding, rewinder.undo()};
      if (offset + site.patch_size() <= end && CanMove(instruction) && end <= first_target &&
          FitsIn(64, instruction.address(), site.patch_size())) {
        sites.push_back(site);
      }
    };
    offer(std::nullopt);
    if (has_padding && function.size - offset - kShortJumpSize <= INT8_MAX) offer(function.size);
    if (!rewinder.Pass(instruction)) break;
    offset = end;
  }
  return sites;
}

std::optional<PatchSite> EntrySite(const FunctionCode& function, uint64_t first_target) {
  PatchSite site;
  while (site.resume < site.offset + kJumpSize) {
    if (site.resume >= function.size) return std::nullopt;
    const Instruction instruction = *DecodeAt(function, site.resume);
    const bool marks_entry = site.resume == 0 && instruction.Is(ZYDIS_MNEMONIC_ENDBR64);
    if (!marks_entry && !CanMove(instruction)) return std::nullopt;
    site.resume += instruction.bytes().size();
    if (marks_entry) site.offset = site.resume;
  }
  if (site.resume > first_target || !FitsIn(64, function.address + site.offset, kJumpSize)) {
    return std::nullopt;
  }
  return site;
}

}  // namespace

absl::StatusOr<PatchSite> FindPatchSite(const FunctionCode& function, Threads threads) {
  if (function.size == 0 || function.bytes.size() < function.size) {
    return absl::InvalidArgumentError("its symbol does not describe plain code");
  }
  ASSIGN_OR_RETURN(const uint64_t first_target, FirstBranchTarget(function));
  const std::vector<PatchSite> sites = SingleInstructionSites(function, first_target);
  if (!sites.empty()) {
    return std::ranges::min(sites, {}, [&](const PatchSite& site) { return Rank(function, site); });
  }
  if (threads == Threads::kParked) {
    if (std::optional<PatchSite> site = EntrySite(function, first_target)) return *site;
  }
  return absl::FailedPreconditionError("its prologue has no instruction that is safe to replace");
}

}  // namespace profd
