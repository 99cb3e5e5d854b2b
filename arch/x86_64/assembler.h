#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "arch/machine.h"
#include "arch/x86_64/instruction.h"
#include "base/address.h"
#include "base/byte_reader.h"

namespace profd {

// Writes machine code that is to run at a given address.
class Assembler {
 public:
  explicit Assembler(VirtualAddress origin) : origin_(origin) {}

  VirtualAddress here() const { return origin_ + code_.size(); }
  std::vector<uint8_t> Finish() && { return std::move(code_); }

  void Emit(Bytes bytes);
  void Emit(std::initializer_list<uint8_t> bytes) { Emit(Bytes(bytes.begin(), bytes.size())); }

  template <typename T>
  void Emit(std::initializer_list<uint8_t> opcode, const T& operand) {
    Emit(opcode);
    Emit(Bytes(reinterpret_cast<const uint8_t*>(&operand), sizeof(T)));
  }

  // These change no flag, and no other register.
  void Set(ZydisRegister name, uint64_t value);
  // Takes 5 bytes if `to` is near, and otherwise kFarJumpSize.
  void Jump(VirtualAddress to);

  // Emits code with the effect that `instruction` has in its own place. It may use %r11.
  bool Move(const Instruction& instruction);

 private:
  void JumpIf(uint8_t condition, VirtualAddress to);
  bool MoveRelative(const Instruction& instruction, size_t index);

  VirtualAddress origin_;
  std::vector<uint8_t> code_;
  bool r11_in_use_ = false;
};

}  // namespace profd
