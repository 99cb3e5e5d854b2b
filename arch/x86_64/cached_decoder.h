#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>

#include "arch/registers.h"
#include "base/memory_reader.h"

namespace profd {

struct OperandSummary {
  // The immediate, or the displacement.
  int64_t value = 0;
  ZydisOperandType type : 8 = ZYDIS_OPERAND_TYPE_UNUSED;
  // The register, or the base of the address.
  ZydisRegister name : 16 = ZYDIS_REGISTER_NONE;
  // The general register that it is, or is a part of.
  Register general = kRegisterCount;
  bool has_index = false;
  bool is_written = false;

  bool Is(ZydisRegister other) const {
    return type == ZYDIS_OPERAND_TYPE_REGISTER && name == other;
  }
  bool IsMemoryAt(ZydisRegister base) const {
    return type == ZYDIS_OPERAND_TYPE_MEMORY && name == base;
  }
  std::optional<int64_t> immediate() const {
    return type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? std::optional(value) : std::nullopt;
  }
};

// What a scan needs to know of an Instruction, which is too large to cache.
struct InstructionSummary {
  // Its first two operands, if its text has them.
  OperandSummary first;
  OperandSummary second;
  ZydisMnemonic mnemonic : 16 = ZYDIS_MNEMONIC_INVALID;
  ZydisInstructionCategory category : 8 = ZYDIS_CATEGORY_INVALID;
  uint8_t length = 0;
  // A bit for each general register that it changes, even implicitly.
  uint16_t written = 0;

  // N, if this is a `mov` or a `lea` that sets its destination to `base` + N.
  std::optional<int64_t> CopiesFrom(ZydisRegister base) const {
    if (mnemonic == ZYDIS_MNEMONIC_MOV && second.Is(base)) return 0;
    const bool adds = mnemonic == ZYDIS_MNEMONIC_LEA && second.IsMemoryAt(base);
    return adds && !second.has_index ? std::optional(second.value) : std::nullopt;
  }

  // N, if it adds N to the register that it writes, which is `name`.
  std::optional<int64_t> AddsTo(ZydisRegister name) const {
    const std::optional<int64_t> amount = second.immediate();
    if (amount && mnemonic == ZYDIS_MNEMONIC_ADD) return amount;
    if (amount && mnemonic == ZYDIS_MNEMONIC_SUB) return -*amount;
    return CopiesFrom(name);
  }
  bool LoadsFrom(ZydisRegister base) const {
    return mnemonic == ZYDIS_MNEMONIC_MOV && second.IsMemoryAt(base);
  }

  bool Writes(ZydisRegister name) const { return first.Is(name) && first.is_written; }
};

// Decodes through a window, since each read of a target's memory is a system call.
class CachedDecoder {
 public:
  explicit CachedDecoder(const MemoryReader& code) : code_(code) {}

  bool Decode(uint64_t address, InstructionSummary& instruction);

 private:
  const MemoryReader& code_;
  std::array<uint8_t, 512> window_{};
  uint64_t start_ = 0;
  size_t size_ = 0;
};

}  // namespace profd
