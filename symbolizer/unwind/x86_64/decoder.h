#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>

#include "base/memory_reader.h"
#include "base/x86_64/registers.h"

namespace profd::scan {

struct Instruction {
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;

  bool IsRegister(int index, ZydisRegister name) const {
    return index < info.operand_count_visible &&
           operands[index].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[index].reg.value == name;
  }

  std::optional<int64_t> Immediate(int index) const {
    if (index >= info.operand_count_visible ||
        operands[index].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      return std::nullopt;
    }
    return operands[index].imm.value.s;
  }

  // N, if this is a `mov` or a `lea` that sets its destination to `base` + N.
  std::optional<int64_t> CopiesFrom(ZydisRegister base) const {
    if (info.mnemonic == ZYDIS_MNEMONIC_MOV && IsRegister(1, base)) return 0;
    if (info.mnemonic != ZYDIS_MNEMONIC_LEA || operands[1].mem.base != base ||
        operands[1].mem.index != ZYDIS_REGISTER_NONE) {
      return std::nullopt;
    }
    return operands[1].mem.disp.value;
  }

  bool LoadsFrom(ZydisRegister base) const {
    return info.mnemonic == ZYDIS_MNEMONIC_MOV && operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operands[1].mem.base == base;
  }

  // The general register that an operand is, or is a part of. Otherwise kRegisterCount.
  Register RegisterAt(int index) const {
    constexpr std::array kInZydisOrder = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                          kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
    if (operands[index].type != ZYDIS_OPERAND_TYPE_REGISTER) return kRegisterCount;
    const size_t number =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[index].reg.value) -
        ZYDIS_REGISTER_RAX;
    return number < kInZydisOrder.size() ? kInZydisOrder[number] : kRegisterCount;
  }

  bool Writes(ZydisRegister name) const {
    return IsRegister(0, name) && (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  }
};

// Decodes through a window, since each read of a target's memory is a system call.
class Decoder {
 public:
  explicit Decoder(const MemoryReader& code) : code_(code) {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  }

  bool Decode(uint64_t address, Instruction& instruction) {
    if (address - start_ > size_ || size_ - (address - start_) < ZYDIS_MAX_INSTRUCTION_LENGTH) {
      start_ = address;
      size_ = code_.Read(address, window_);
    }
    const size_t offset = address - start_;
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, window_.data() + offset, size_ - offset,
                                               &instruction.info, instruction.operands.data()));
  }

 private:
  const MemoryReader& code_;
  ZydisDecoder decoder_{};
  std::array<uint8_t, 512> window_{};
  uint64_t start_ = 0;
  size_t size_ = 0;
};

}  // namespace profd::scan
