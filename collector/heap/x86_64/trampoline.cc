#include "collector/heap/x86_64/trampoline.h"

#include <cstring>
#include <initializer_list>

#include "collector/heap/x86_64/instruction.h"

namespace profd {
namespace {

class Assembler {
 public:
  explicit Assembler(VirtualAddress origin) : origin_(origin) {}

  VirtualAddress here() const { return origin_ + code_.size(); }
  std::vector<uint8_t> Finish() && { return std::move(code_); }

  void Emit(Bytes bytes) {
    for (const uint8_t byte : bytes) code_.push_back(byte);
  }

  template <typename T>
  void Emit(std::initializer_list<uint8_t> opcode, T operand) {
    Emit({opcode.begin(), opcode.size()});
    Emit({reinterpret_cast<const uint8_t*>(&operand), sizeof(T)});
  }

  void Jump(VirtualAddress to) {
    if (IsNear(here(), to)) {
      Emit<int32_t>({0xe9}, to - (here() + kJumpSize));
    } else {
      Emit({0xff, 0x25, 0, 0, 0, 0}, to);  // jmp *0(%rip)
    }
  }

  void JumpIf(uint8_t condition, VirtualAddress to) {
    if (IsNear(here(), to)) {
      Emit<int32_t>({0x0f, static_cast<uint8_t>(0x80 | condition)}, to - (here() + 6));
    } else {
      Emit<int8_t>({static_cast<uint8_t>(0x70 | (condition ^ 1))}, kFarJumpSize);
      Emit({0xff, 0x25, 0, 0, 0, 0}, to);
    }
  }

  // Emits code with the effect that `instruction` has in its own place.
  bool Move(const Instruction& instruction) {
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

 private:
  bool MoveRelative(const Instruction& instruction, size_t index) {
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
    Emit({0x49, 0xbb}, target);  // movabs $target, %r11
    Emit({encoded, size});
    return true;
  }

  VirtualAddress origin_;
  std::vector<uint8_t> code_;
  bool r11_in_use_ = false;
};

}  // namespace

bool IsNear(VirtualAddress from, VirtualAddress to) {
  constexpr uint64_t kReach = (uint64_t{1} << 31) - (1 << 20);
  return (from < to ? to - from : from - to) < kReach;
}

std::vector<uint8_t> Jump(VirtualAddress from, VirtualAddress to) {
  Assembler assembler(from);
  assembler.Jump(to);
  return std::move(assembler).Finish();
}

std::vector<uint8_t> ShortJump(VirtualAddress from, VirtualAddress to) {
  return {0xeb, static_cast<uint8_t>(to - (from + kShortJumpSize))};
}

std::optional<Trampoline> AssembleTrampoline(const FunctionCode& function, const PatchSite& site,
                                             VirtualAddress address, VirtualAddress bootstrap,
                                             uint32_t agent_entry) {
  Assembler assembler(address);
  assembler.Emit(site.undo);
  assembler.Emit({0x41, 0xba}, agent_entry);  // mov $agent_entry, %r10d
  const std::vector<uint8_t> leave = Jump(assembler.here() + 7, bootstrap);
  assembler.Emit<int32_t>({0x4c, 0x8d, 0x1d}, leave.size());  // lea original(%rip), %r11
  assembler.Emit(leave);

  const VirtualAddress original = assembler.here();
  bool falls_through = true;
  for (uint64_t offset = 0; offset < site.resume;) {
    const std::optional<Instruction> instruction =
        Instruction::Decode(function.bytes.subspan(offset), function.address + offset);
    if (!instruction || !assembler.Move(*instruction)) return std::nullopt;
    falls_through = !instruction->Is(ZYDIS_MNEMONIC_JMP);
    offset += instruction->bytes().size();
  }
  if (falls_through) assembler.Jump(function.address + site.resume);
  return Trampoline{std::move(assembler).Finish(), original};
}

}  // namespace profd
