#include "symbolizer/elf/symbols/linkage_table.h"

#include <array>

#include "arch/linkage_stubs.h"
#include "arch/machine.h"
#include "symbolizer/elf/parsing/range_map.h"

namespace profd {
namespace {

// With the room that the tables keep free.
constexpr uint64_t kBytesPerSlot = 96;

}  // namespace

LinkageTable::LinkageTable(const ObjectFile& file, ParseBudget& budget, Problems& problems)
    : file_(file), budget_(budget), problems_(problems) {
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    if (const Section* section = file.FindSection(name)) sections_.push_back(section);
  }
}

std::optional<LinkageStub> LinkageTable::StubAt(uint64_t address) {
  for (const Section* section : sections_) {
    if (!section->addresses().Contains(address)) continue;
    if (!std::exchange(has_read_relocations_, true)) problems_.Check(ReadRelocations());
    LinkageStub stub;
    problems_.Check(Decode(*section, address, stub));
    if (!stub.range.empty()) return stub;
  }
  return std::nullopt;
}

absl::Status LinkageTable::ReadRelocations() {
  for (const Section& section : file_.sections()) {
    if (section.header.sh_type != SHT_RELA || (section.header.sh_flags & SHF_ALLOC) == 0) continue;
    RETURN_IF_ERROR(file_.CheckDense(section));
    if (!budget_.HasTime() || !budget_.HasRoomFor(section.header.sh_size)) break;
    ASSIGN_OR_RETURN(const std::vector<uint8_t> bytes, file_.Read(section));
    const bool is_lazy = section.name == ".rela.plt";
    for (ByteReader reader(bytes); reader.remaining() >= sizeof(Elf64_Rela);) {
      const auto relocation = reader.Read<Elf64_Rela>();
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const bool fills_slot = type == kIndirectRelocation || type == kJumpSlotRelocation ||
                              type == kGlobalDataRelocation;
      if ((is_lazy || fills_slot) && !budget_.Take(kBytesPerSlot)) return absl::OkStatus();
      if (is_lazy) lazy_slots_.push_back(relocation.r_offset);
      if (type == kIndirectRelocation) {
        relocations_by_slot_[relocation.r_offset].resolver = relocation.r_addend;
      } else if (fills_slot) {
        relocations_by_slot_[relocation.r_offset].symbol_index = ELF64_R_SYM(relocation.r_info);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status LinkageTable::Decode(const Section& section, uint64_t address, LinkageStub& stub) {
  const AddressRange all = section.addresses();
  std::array<uint8_t, 16> buffer{};
  std::span<uint8_t> code = std::span(buffer).first(std::min(buffer.size(), all.size()));
  RETURN_IF_ERROR(file_.Read(section, 0, code));
  const size_t entry_size = PltEntrySize(code);
  const uint64_t start = address - (address - all.start) % entry_size;
  stub.range = Intersection({start, start + entry_size}, all);
  code = code.first(std::min(code.size(), all.end - start));
  RETURN_IF_ERROR(file_.Read(section, start - all.start, code));

  StubTarget target = DecodePltEntry(code, start);
  if (target.relocation_index && *target.relocation_index < lazy_slots_.size()) {
    target.slot = lazy_slots_[*target.relocation_index];
  }
  const auto found = relocations_by_slot_.find(target.slot.value_or(0));
  if (found == relocations_by_slot_.end()) return absl::OkStatus();
  stub.resolver = found->second.resolver;
  if (stub.resolver) return absl::OkStatus();
  ASSIGN_OR_RETURN(stub.symbol, DynamicSymbolName(found->second.symbol_index));
  return absl::OkStatus();
}

absl::StatusOr<std::string> LinkageTable::DynamicSymbolName(uint32_t index) const {
  const Section* symbols = file_.FindSectionOfType(SHT_DYNSYM);
  if (symbols == nullptr || symbols->header.sh_link >= file_.sections().size()) return "";
  Elf64_Sym symbol{};
  RETURN_IF_ERROR(file_.Read(*symbols, uint64_t{index} * sizeof(symbol),
                             {reinterpret_cast<uint8_t*>(&symbol), sizeof(symbol)}));
  return file_.ReadString(file_.sections()[symbols->header.sh_link], symbol.st_name);
}

}  // namespace profd
