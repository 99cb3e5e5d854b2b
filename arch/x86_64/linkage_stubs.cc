#include "arch/linkage_stubs.h"

#include <algorithm>
#include <initializer_list>

#include "arch/x86_64/instruction.h"

namespace profd {
namespace {

// Steps through a stub.
struct Cursor {
  std::optional<Instruction> Peek() const { return Instruction::Decode(rest, address); }
  void Advance(size_t size) {
    rest = rest.subspan(size);
    address += size;
  }
  void SkipIf(std::initializer_list<uint8_t> bytes) {
    if (std::ranges::mismatch(bytes, rest).in1 == bytes.end()) Advance(bytes.size());
  }
  void SkipEndbr64() { SkipIf({0xf3, 0x0f, 0x1e, 0xfa}); }

  Bytes rest;
  uint64_t address = 0;
};

// For jmp *slot(%rip).
std::optional<uint64_t> SlotOf(const std::optional<Instruction>& jump) {
  if (!jump || !jump->Is(ZYDIS_MNEMONIC_JMP) || !jump->RelativeOperand()) return std::nullopt;
  return jump->end() + jump->info().raw.disp.value;
}

}  // namespace

size_t PltEntrySize(Bytes section) {
  constexpr size_t kShort = 8;
  constexpr size_t kLong = 16;
  if (section.size() < kLong) return kShort;
  const bool has_two_jumps = SlotOf(Instruction::Decode(section, 0)) &&
                             SlotOf(Instruction::Decode(section.subspan(kShort), 0));
  return has_two_jumps ? kShort : kLong;
}

StubTarget DecodePltEntry(Bytes entry, uint64_t address) {
  Cursor code{entry, address};
  code.SkipEndbr64();
  const std::optional<Instruction> first = code.Peek();
  if (!first) return {};
  // push $index: the lazy half of an entry whose jump is in .plt.sec.
  if (const auto& index = first->info().raw.imm[0];
      first->Is(ZYDIS_MNEMONIC_PUSH) && index.size == 32) {
    return {.relocation_index = static_cast<uint32_t>(index.value.u)};
  }
  // mov $index, %r11d: mold's way to pass the same.
  if (first->Is(ZYDIS_MNEMONIC_MOV) && first->OperandIs(0, ZYDIS_REGISTER_R11D)) {
    code.Advance(first->bytes().size());
  }
  return {.slot = SlotOf(code.Peek())};
}

std::optional<uint64_t> TrampolineTarget(Bytes function, uint64_t address) {
  Cursor code{function, address};
  code.SkipEndbr64();
  // push %rbp; mov %rsp, %rbp; pop %rbp
  code.SkipIf({0x55, 0x48, 0x89, 0xe5, 0x5d});
  const std::optional<Instruction> jump = code.Peek();
  return jump && jump->Is(ZYDIS_MNEMONIC_JMP) ? jump->BranchTarget() : std::nullopt;
}

}  // namespace profd
