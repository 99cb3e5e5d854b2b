#include "collector/heap/hooks/trampoline.h"

#include "agent/heap/image.h"
#include "arch/x86_64/assembler.h"

namespace profd {

std::vector<uint8_t> Jump(VirtualAddress from, VirtualAddress to) {
  Assembler assembler(from);
  assembler.Jump(to);
  return std::move(assembler).Finish();
}

std::vector<uint8_t> ShortJump(VirtualAddress from, VirtualAddress to) {
  return {0xeb, static_cast<uint8_t>(to - (from + kShortJumpSize))};
}

std::optional<Trampoline> AssembleTrampoline(const FunctionCode& function, const PatchSite& site,
                                             VirtualAddress address, VirtualAddress agent,
                                             agent::Role role) {
  constexpr uint64_t kOpcodeSize = 2;
  const Bytes image = agent::AgentImage();
  const auto [start, entry, end] =
      ByteReader(image).Read<agent::ImageHeader>().hooks[static_cast<int>(role)];
  Assembler assembler(address);
  assembler.Emit(image.first(entry + kOpcodeSize).subspan(start));
  assembler.Emit({}, agent);
  assembler.Emit(image.first(end).subspan(entry + kOpcodeSize + sizeof(agent)));

  Trampoline trampoline{.entry = address + entry - start, .original = assembler.here()};
  bool falls_through = true;
  for (uint64_t offset = 0; offset < site.resume;) {
    const std::optional<Instruction> instruction =
        Instruction::Decode(function.bytes.subspan(offset), function.address + offset);
    if (!instruction || !assembler.Move(*instruction)) return std::nullopt;
    falls_through = !instruction->Is(ZYDIS_MNEMONIC_JMP);
    offset += instruction->bytes().size();
  }
  if (falls_through) assembler.Jump(function.address + site.resume);
  if (!site.undo.empty()) {
    const VirtualAddress after_undo = std::exchange(trampoline.entry, assembler.here());
    assembler.Emit(site.undo);
    assembler.Jump(after_undo);
  }
  trampoline.code = std::move(assembler).Finish();
  return trampoline;
}

}  // namespace profd
