#include "runtimes/dart/image/machine_code.h"

#include <algorithm>
#include <array>

#include "arch/x86_64/instruction.h"

namespace profd::dart {
namespace {

// A Thread is a few kilobytes.
constexpr int64_t kLargestField = 1 << 16;
// The functions that are read have a few dozen, and each takes a kilobyte once it is decoded.
constexpr size_t kMaxInstructions = 1024;
constexpr int kClassIdShift = 12;

// Whether it is `mnemonic register, X`, with X of that type.
bool HasForm(const Instruction& instruction, ZydisMnemonic mnemonic, ZydisOperandType second) {
  return instruction.Is(mnemonic) && instruction.info().operand_count_visible == 2 &&
         instruction.operands()[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
         instruction.operands()[1].type == second;
}

bool LoadsWord(const Instruction& instruction) {
  return HasForm(instruction, ZYDIS_MNEMONIC_MOV, ZYDIS_OPERAND_TYPE_MEMORY) &&
         instruction.operands()[1].size == 64;
}

bool LoadsThreadLocal(const Instruction& instruction) {
  return LoadsWord(instruction) && instruction.operands()[1].mem.segment == ZYDIS_REGISTER_FS &&
         instruction.operands()[1].mem.base == ZYDIS_REGISTER_NONE;
}

// N, if the operand is [base + N].
std::optional<uint32_t> FieldOf(const Instruction& instruction, ZydisRegister base, int index) {
  if (index >= instruction.info().operand_count_visible) return std::nullopt;
  const ZydisDecodedOperand& operand = instruction.operands()[index];
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != base ||
      operand.mem.index != ZYDIS_REGISTER_NONE || operand.mem.disp.value <= 0 ||
      operand.mem.disp.value >= kLargestField) {
    return std::nullopt;
  }
  return operand.mem.disp.value;
}

// N, if it is `mnemonic register, N`.
std::optional<uint32_t> ImmediateOf(const Instruction& instruction, ZydisMnemonic mnemonic) {
  if (!HasForm(instruction, mnemonic, ZYDIS_OPERAND_TYPE_IMMEDIATE)) return std::nullopt;
  return static_cast<uint32_t>(instruction.operands()[1].imm.value.u);
}

// In the order that they lie in, up to the first return. Empty if there are too many.
std::vector<Instruction> Decode(Bytes code) {
  std::vector<Instruction> instructions;
  while (const std::optional<Instruction> next = Instruction::Decode(code, 0)) {
    if (next->Is(ZYDIS_MNEMONIC_RET)) break;
    if (instructions.size() == kMaxInstructions) return {};
    instructions.push_back(*next);
    code = code.subspan(next->bytes().size());
  }
  return instructions;
}

// What a function does with the current Thread.
struct ThreadUse {
  int32_t slot = 0;
  std::vector<uint32_t> loaded;
  std::vector<uint32_t> written;
};

ThreadUse FollowThread(Bytes code) {
  ThreadUse use;
  ZydisRegister thread = ZYDIS_REGISTER_NONE;
  for (const Instruction& instruction : Decode(code)) {
    if (thread == ZYDIS_REGISTER_NONE) {
      if (!LoadsThreadLocal(instruction)) continue;
      thread = instruction.operands()[0].reg.value;
      use.slot = static_cast<int32_t>(instruction.operands()[1].mem.disp.value);
    } else if (const auto source = FieldOf(instruction, thread, 1)) {
      if (LoadsWord(instruction)) use.loaded.push_back(*source);
    } else if (const auto destination = FieldOf(instruction, thread, 0)) {
      if (!instruction.Is(ZYDIS_MNEMONIC_CMP)) use.written.push_back(*destination);
    }
  }
  return use;
}

constexpr size_t kRelativeBytes = 7;
constexpr uint8_t kLea = 0x8d;
constexpr uint8_t kStore = 0x89;

// The address in a 64-bit instruction with this opcode and an operand relative to rip.
std::optional<uint64_t> RelativeOperand(Bytes code, uint64_t address, uint8_t opcode) {
  if (code.size() < kRelativeBytes || code[1] != opcode || (code[0] & 0xfb) != 0x48 ||
      (code[2] & 0xc7) != 0x05) {
    return std::nullopt;
  }
  return address + kRelativeBytes + ByteReader(code.subspan(3)).Read<int32_t>();
}

}  // namespace

std::optional<int32_t> ReadThreadSlot(Bytes code) {
  const ThreadUse use = FollowThread(code);
  if (use.slot >= 0 || use.loaded.size() != 1) return std::nullopt;
  return use.slot;
}

std::optional<uint32_t> ReadUserTagOffset(Bytes code) {
  const ThreadUse use = FollowThread(code);
  for (const uint32_t field : use.loaded) {
    if (std::ranges::count(use.written, field) == 0) return field;
  }
  return std::nullopt;
}

std::optional<uint32_t> ReadLatin1ClassId(Bytes code) {
  bool masked = false;
  for (const Instruction& instruction : Decode(code)) {
    const std::optional<uint32_t> header = ImmediateOf(instruction, ZYDIS_MNEMONIC_CMP);
    if (masked && header) return *header >> kClassIdShift;
    masked = ImmediateOf(instruction, ZYDIS_MNEMONIC_AND) == UINT32_MAX << kClassIdShift;
  }
  return std::nullopt;
}

std::optional<uint32_t> ReadConstant(Bytes code) {
  std::optional<uint32_t> constant;
  for (const Instruction& instruction : Decode(code)) {
    if (const auto value = ImmediateOf(instruction, ZYDIS_MNEMONIC_MOV)) {
      constant = value;
    } else if (instruction.info().meta.category != ZYDIS_CATEGORY_PUSH &&
               instruction.info().meta.category != ZYDIS_CATEGORY_POP &&
               !instruction.Is(ZYDIS_MNEMONIC_MOV)) {
      return std::nullopt;
    }
  }
  return constant;
}

std::optional<VmTagCode> ReadVmTag(Bytes stubs) {
  // call rbx; mov qword [r14 + offset], id
  constexpr std::array<uint8_t, 5> kReturnFromRuntime = {0xff, 0xd3, 0x49, 0xc7, 0x86};
  const auto found = std::ranges::search(stubs, kReturnFromRuntime);
  ByteReader reader({found.end(), stubs.end()});
  const auto tag = reader.Read<VmTagCode>();
  return reader.ok() && tag.offset < kLargestField ? std::optional(tag) : std::nullopt;
}

std::vector<Reference> FindReferences(Bytes code, uint64_t address) {
  std::vector<Reference> references;
  for (; !code.empty(); code = code.subspan(1), ++address) {
    const std::optional<uint64_t> target = RelativeOperand(code, address, kLea);
    if (!target) continue;
    const Bytes next = code.subspan(kRelativeBytes);
    const std::optional<uint64_t> slot = RelativeOperand(next, address + kRelativeBytes, kStore);
    const bool same_register = slot && next[0] == code[0] && next[2] == code[2];
    references.push_back({address, *target, same_register ? *slot : 0});
  }
  return references;
}

}  // namespace profd::dart
