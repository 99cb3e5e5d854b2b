#include "symbolizer/dart/machine_code.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>

namespace profd::dart {
namespace {

// A Thread is a few kilobytes.
constexpr int64_t kLargestField = 1 << 16;
// The functions that are read have a few dozen, and each takes a kilobyte once it is decoded.
constexpr size_t kMostInstructions = 1024;
constexpr int kClassIdShift = 12;

struct Instruction {
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;

  bool Is(ZydisMnemonic mnemonic, ZydisOperandType first, ZydisOperandType second) const {
    return info.mnemonic == mnemonic && info.operand_count_visible == 2 &&
           operands[0].type == first && operands[1].type == second;
  }

  bool LoadsWord() const {
    return Is(ZYDIS_MNEMONIC_MOV, ZYDIS_OPERAND_TYPE_REGISTER, ZYDIS_OPERAND_TYPE_MEMORY) &&
           operands[1].size == 64;
  }

  bool LoadsThreadLocal() const {
    return LoadsWord() && operands[1].mem.segment == ZYDIS_REGISTER_FS &&
           operands[1].mem.base == ZYDIS_REGISTER_NONE;
  }

  // N, if the operand is [base + N].
  std::optional<uint32_t> FieldOf(ZydisRegister base, int index) const {
    const ZydisDecodedOperand& operand = operands[index];
    if (index >= info.operand_count_visible || operand.type != ZYDIS_OPERAND_TYPE_MEMORY ||
        operand.mem.base != base || operand.mem.index != ZYDIS_REGISTER_NONE ||
        operand.mem.disp.value <= 0 || operand.mem.disp.value >= kLargestField) {
      return std::nullopt;
    }
    return operand.mem.disp.value;
  }

  // N, if this is `mnemonic register, N`.
  std::optional<uint32_t> ImmediateOf(ZydisMnemonic mnemonic) const {
    if (!Is(mnemonic, ZYDIS_OPERAND_TYPE_REGISTER, ZYDIS_OPERAND_TYPE_IMMEDIATE)) {
      return std::nullopt;
    }
    return static_cast<uint32_t>(operands[1].imm.value.u);
  }
};

// In the order that they lie in, up to the first return. Empty if there are too many.
std::vector<Instruction> Decode(Bytes code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::vector<Instruction> instructions;
  for (Instruction next{}; ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(),
                                                               &next.info, next.operands.data())) &&
                           next.info.mnemonic != ZYDIS_MNEMONIC_RET;
       code = code.subspan(next.info.length)) {
    if (instructions.size() == kMostInstructions) return {};
    instructions.push_back(next);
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
      if (!instruction.LoadsThreadLocal()) continue;
      thread = instruction.operands[0].reg.value;
      use.slot = static_cast<int32_t>(instruction.operands[1].mem.disp.value);
    } else if (const auto source = instruction.FieldOf(thread, 1)) {
      if (instruction.LoadsWord()) use.loaded.push_back(*source);
    } else if (const auto destination = instruction.FieldOf(thread, 0)) {
      if (instruction.info.mnemonic != ZYDIS_MNEMONIC_CMP) use.written.push_back(*destination);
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
    const std::optional<uint32_t> header = instruction.ImmediateOf(ZYDIS_MNEMONIC_CMP);
    if (masked && header) return *header >> kClassIdShift;
    masked = instruction.ImmediateOf(ZYDIS_MNEMONIC_AND) == UINT32_MAX << kClassIdShift;
  }
  return std::nullopt;
}

std::optional<uint32_t> ReadConstant(Bytes code) {
  std::optional<uint32_t> constant;
  for (const Instruction& instruction : Decode(code)) {
    if (const auto value = instruction.ImmediateOf(ZYDIS_MNEMONIC_MOV)) {
      constant = value;
    } else if (instruction.info.meta.category != ZYDIS_CATEGORY_PUSH &&
               instruction.info.meta.category != ZYDIS_CATEGORY_POP &&
               instruction.info.mnemonic != ZYDIS_MNEMONIC_MOV) {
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
