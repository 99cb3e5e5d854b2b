#include "arch/x86_64/assembler.h"

#include <cstring>

namespace profd {

void Assembler::Emit(Bytes bytes) {
  for (const uint8_t byte : bytes) code_.push_back(byte);
}

void Assembler::Set(ZydisRegister name, uint64_t value) {
  const uint8_t number = ZydisRegisterGetId(name);
  const auto opcode = static_cast<uint8_t>(0xb8 | (number & 7));
  if (value > UINT32_MAX) return Emit({static_cast<uint8_t>(0x48 | number >> 3), opcode}, value);
  if (number >= 8) Emit({0x41});
  Emit({opcode}, static_cast<uint32_t>(value));
}

void Assembler::Jump(VirtualAddress to) {
  if (IsNear(here(), to)) {
    Emit<int32_t>({0xe9}, to - (here() + 5));
  } else {
    Emit({0xff, 0x25, 0, 0, 0, 0}, to);  // jmp *0(%rip)
  }
}

void Assembler::JumpIf(uint8_t condition, VirtualAddress to) {
  if (IsNear(here(), to)) {
    Emit<int32_t>({0x0f, static_cast<uint8_t>(0x80 | condition)}, to - (here() + 6));
  } else {
    Emit<int8_t>({static_cast<uint8_t>(0x70 | (condition ^ 1))}, kFarJumpSize);
    Emit({0xff, 0x25, 0, 0, 0, 0}, to);
  }
}

bool Assembler::Move(const Instruction& instruction) {
  r11_in_use_ |=
      ((instruction.Reads() | instruction.Writes()) & Instruction::Bit(ZYDIS_REGISTER_R11)) != 0;
  if (const auto target = instruction.BranchTarget()) {
    const std::optional<uint8_t> condition = instruction.Condition();
    condition ? JumpIf(*condition, *target) : Jump(*target);
    return true;
  }
  if (const auto index = instruction.RelativeOperand()) return MoveRelative(instruction, *index);
  Emit(instruction.bytes());
  return true;
}

bool Assembler::MoveRelative(const Instruction& instruction, size_t index) {
  const ZydisDecodedInstruction& info = instruction.info();
  const VirtualAddress target = instruction.end() + info.raw.disp.value;
  if (IsNear(here(), target)) {
    Emit(instruction.bytes());
    const int32_t displacement = target - here();
    std::memcpy(&code_[code_.size() - info.length + info.raw.disp.offset], &displacement, 4);
    return true;
  }
  ZydisEncoderRequest request;
  if (r11_in_use_ ||
      !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
          &info, instruction.operands().data(), info.operand_count_visible, &request))) {
    return false;
  }
  request.operands[index].mem.base = ZYDIS_REGISTER_R11;
  request.operands[index].mem.displacement = 0;
  uint8_t encoded[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZyanUSize size = sizeof(encoded);
  if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, encoded, &size))) return false;
  Set(ZYDIS_REGISTER_R11, target);
  Emit(Bytes(encoded, size));
  return true;
}

}  // namespace profd
