#include "arch/x86_64/cached_decoder.h"

#include <algorithm>
#include <vector>

#include "arch/x86_64/instruction.h"
#include "base/byte_reader.h"

namespace profd {
namespace {

OperandSummary Summarize(const ZydisDecodedOperand& decoded) {
  constexpr std::array kInZydisOrder = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                        kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
  OperandSummary operand{.type = decoded.type,
                         .is_written = (decoded.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
  if (decoded.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    operand.name = decoded.reg.value;
    const size_t number =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, decoded.reg.value) -
        ZYDIS_REGISTER_RAX;
    if (number < kInZydisOrder.size()) operand.general = kInZydisOrder[number];
  } else if (decoded.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    operand.name = decoded.mem.base;
    operand.has_index = decoded.mem.index != ZYDIS_REGISTER_NONE;
    operand.value = decoded.mem.disp.value;
  } else if (decoded.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    operand.value = decoded.imm.value.s;
  }
  return operand;
}

std::optional<InstructionSummary> DecodeAfresh(Bytes code) {
  const std::optional<Instruction> whole = Instruction::Decode(code, 0);
  if (!whole) return std::nullopt;
  const ZydisDecodedInstruction& decoded = whole->info();
  InstructionSummary instruction{
      .mnemonic = decoded.mnemonic, .category = decoded.meta.category, .length = decoded.length};
  for (size_t i = 0; i < decoded.operand_count; ++i) {
    const OperandSummary operand = Summarize(whole->operands()[i]);
    if (operand.is_written && operand.general != kRegisterCount) {
      instruction.written |= 1U << operand.general;
    }
    if (i < 2 && i < decoded.operand_count_visible) {
      (i == 0 ? instruction.first : instruction.second) = operand;
    }
  }
  return instruction;
}

struct Remembered {
  InstructionSummary instruction;
  std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};

  bool Starts(Bytes code) const {
    return instruction.length != 0 && instruction.length <= code.size() &&
           std::ranges::equal(code.first(instruction.length),
                              std::span(bytes).first(instruction.length));
  }
};

// Scans from nearby addresses go through the same instructions. The address only picks the slot,
// and the bytes decide, so a slot is right for any process and any time.
Remembered& SlotFor(uint64_t address) {
  constexpr size_t kSlots = 8192;
  // Few instructions are shorter.
  constexpr size_t kBytesPerSlot = 2;
  thread_local std::vector<Remembered> slots(kSlots);
  return slots[address / kBytesPerSlot % kSlots];
}

}  // namespace

bool CachedDecoder::Decode(uint64_t address, InstructionSummary& instruction) {
  if (address - start_ > size_ || size_ - (address - start_) < ZYDIS_MAX_INSTRUCTION_LENGTH) {
    start_ = address;
    size_ = code_.Read(address, window_);
  }
  const Bytes code = Bytes(window_).first(size_).subspan(address - start_);
  Remembered& slot = SlotFor(address);
  if (!slot.Starts(code)) {
    const std::optional<InstructionSummary> fresh = DecodeAfresh(code);
    if (!fresh) return false;
    slot.instruction = *fresh;
    std::ranges::copy(code.first(fresh->length), slot.bytes.begin());
  }
  instruction = slot.instruction;
  return true;
}

}  // namespace profd
