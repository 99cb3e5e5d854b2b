#include "collector/heap/hooks/leftover_hooks.h"

#include <algorithm>

#include "arch/machine.h"
#include "arch/x86_64/instruction.h"

namespace profd {
namespace {

constexpr uint64_t kLongestPrologue = 64;

class Finder {
 public:
  Finder(const LoadedProgram& program, const std::vector<SlackPiece>& slack,
         const TargetMemory& memory)
      : memory_(memory) {
    for (const SlackPiece& piece : slack) places_.push_back(piece.range());
    for (const MapsEntry& entry : program.maps) {
      if (entry.path == kAgentPath || entry.path.find("/profd-gate-") != std::string::npos) {
        places_.push_back(entry.range);
      }
    }
  }

  void Search(const LoadedModule& module, AddressRange function) {
    // A jump of one changed byte may reach into the filler.
    const AddressRange range{
        function.start, std::min(function.end + kJumpSize - 1, function.start + kLongestPrologue)};
    const std::vector<uint8_t> original = module.OriginalBytes(range);
    const std::vector<uint8_t> found = memory_.ReadBytes(range);
    if (found.size() != original.size()) return;
    for (uint64_t changed = 0; changed < std::min(found.size(), function.size()); ++changed) {
      if (found[changed] == original[changed]) continue;
      for (uint64_t start = changed - std::min(changed, kJumpSize - 1); start <= changed; ++start) {
        const auto jump = Instruction::Decode(Bytes(found).subspan(start), range.start + start);
        if (!jump || jump->end() <= range.start + changed || !IsHook(*jump)) continue;
        const Bytes old = Bytes(original).subspan(start, jump->bytes().size());
        edits_.push_back(Edit{
            jump->address(), {old.begin(), old.end()}, {jump->bytes().begin(), jump->bytes().end()}}
                             .Narrowed());
        return;
      }
    }
  }

  std::vector<Edit> TakeEdits() { return std::move(edits_); }

 private:
  std::optional<VirtualAddress> TargetOf(const Instruction& jump) const {
    if (!jump.Is(ZYDIS_MNEMONIC_JMP)) return std::nullopt;
    if (!jump.RelativeOperand()) return jump.BranchTarget();
    return memory_.Read<VirtualAddress>(jump.end() + jump.info().raw.disp.value);
  }

  // It may get there by way of two more jumps, in filler.
  bool IsHook(const Instruction& jump) const {
    std::optional<VirtualAddress> target = TargetOf(jump);
    for (int hops = 0; target && hops < 3; ++hops) {
      if (std::ranges::any_of(places_, [&](AddressRange it) { return it.Contains(*target); })) {
        return true;
      }
      const std::vector<uint8_t> code = memory_.ReadBytes({*target, *target + kFarJumpSize});
      const std::optional<Instruction> next = Instruction::Decode(code, *target);
      target = next ? TargetOf(*next) : std::nullopt;
    }
    return false;
  }

  const TargetMemory& memory_;
  std::vector<AddressRange> places_;
  std::vector<Edit> edits_;
};

}  // namespace

std::vector<Edit> FindLeftoverHooks(const LoadedProgram& program,
                                    const std::vector<SlackPiece>& slack,
                                    const TargetMemory& memory) {
  Finder finder(program, slack, memory);
  for (const EntryPoint& function : program.entry_points) {
    finder.Search(*function.module, function.range);
  }
  for (const char* name : kFormerlyHooked) {
    if (const LoadedModule::Symbol* symbol = program.libc->Find(name)) {
      finder.Search(*program.libc, {symbol->address, symbol->address + symbol->size});
    }
  }
  return finder.TakeEdits();
}

}  // namespace profd
