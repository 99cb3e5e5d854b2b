#pragma once

#include <Zydis/Zydis.h>

#include <optional>
#include <span>

#include "base/address.h"
#include "base/byte_reader.h"

namespace profd {

// A decoded instruction at its address.
class Instruction {
 public:
  static std::optional<Instruction> Decode(Bytes code, VirtualAddress address) {
    const ZydisDecoder decoder = NewDecoder();
    Instruction result;
    result.address_ = address;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &result.info_,
                                             result.operands_))) {
      return std::nullopt;
    }
    result.bytes_ = code.first(result.info_.length);
    return result;
  }

  // Quicker, for a caller that needs no operand.
  static std::optional<ZydisDecodedInstruction> DecodeInfo(Bytes code) {
    const ZydisDecoder decoder = NewDecoder();
    std::optional<ZydisDecodedInstruction> info(std::in_place);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &*info))) {
      info.reset();
    }
    return info;
  }

  const ZydisDecodedInstruction& info() const { return info_; }
  Bytes bytes() const { return bytes_; }
  VirtualAddress address() const { return address_; }
  VirtualAddress end() const { return address_ + info_.length; }
  bool Is(ZydisMnemonic mnemonic) const { return info_.mnemonic == mnemonic; }

  // The visible ones first, then those that it uses implicitly.
  std::span<const ZydisDecodedOperand> operands() const { return {operands_, info_.operand_count}; }

  bool OperandIs(size_t index, ZydisRegister name) const {
    return index < info_.operand_count_visible &&
           operands_[index].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands_[index].reg.value == name;
  }

  std::optional<VirtualAddress> BranchTarget() const {
    if (!info_.raw.imm[0].is_relative) return std::nullopt;
    return end() + info_.raw.imm[0].value.s;
  }

  // The index of the operand that is addressed relative to the instruction.
  std::optional<size_t> RelativeOperand() const {
    for (size_t i = 0; i < info_.operand_count_visible; ++i) {
      const ZydisDecodedOperand& operand = operands_[i];
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
        return i;
      }
    }
    return std::nullopt;
  }

  // The condition code of a Jcc. JRCXZ and LOOP have none, and no long form.
  std::optional<uint8_t> Condition() const {
    const uint8_t family = info_.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
    if (info_.meta.category != ZYDIS_CATEGORY_COND_BR || (info_.opcode & 0xf0) != family) {
      return std::nullopt;
    }
    return info_.opcode & 0xf;
  }

  // Sets of general registers, as bits by their number in the encoding.
  static uint32_t Bit(ZydisRegister name) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? 1U << ZydisRegisterGetId(whole)
                                                                : 0;
  }
  uint32_t Reads() const { return Registers(ZYDIS_OPERAND_ACTION_MASK_READ, true); }
  uint32_t Writes() const { return Registers(ZYDIS_OPERAND_ACTION_MASK_WRITE, false); }

 private:
  static ZydisDecoder NewDecoder() {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
  }

  uint32_t Registers(ZydisOperandActions actions, bool in_addresses) const {
    uint32_t set = 0;
    for (const ZydisDecodedOperand& operand : operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && (operand.actions & actions) != 0) {
        set |= Bit(operand.reg.value);
      }
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && in_addresses) {
        set |= Bit(operand.mem.base) | Bit(operand.mem.index);
      }
    }
    return set;
  }

  ZydisDecodedInstruction info_;
  ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT];
  Bytes bytes_;
  VirtualAddress address_ = 0;
};

}  // namespace profd
