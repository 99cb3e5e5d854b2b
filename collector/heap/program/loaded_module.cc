#include "collector/heap/program/loaded_module.h"

#include <unistd.h>

#include <algorithm>

#include "arch/machine.h"
#include "base/byte_reader.h"
#include "base/text.h"
#include "collector/heap/refusal.h"

namespace profd {
namespace {

absl::Status Unusable(absl::string_view reason) {
  return Refusal(std::string(reason), "CPU profiles still work");
}

bool IsReadableTable(const Section& section) {
  constexpr uint64_t kLargestTable = uint64_t{256} << 20;
  return section.header.sh_size <= kLargestTable && (section.header.sh_flags & SHF_COMPRESSED) == 0;
}

// Empty if it is longer than any that hooking looks for.
std::string_view NameAt(Bytes names, uint64_t offset) {
  constexpr size_t kLongestName = 256;
  names = names.subspan(std::min(offset, names.size()));
  return ByteReader(names.first(std::min(names.size(), kLongestName))).ReadString();
}

}  // namespace

absl::StatusOr<LoadedModule> LoadedModule::Read(const std::string& name, TargetFile file,
                                                VirtualAddress start, NameFilter wanted) {
  LoadedModule module;
  module.name_ = Printable(name);
  auto opened = ObjectFile::Open(std::move(file), module.name_, nullptr, SHN_LORESERVE);
  if (absl::IsUnimplemented(opened.status()) ||
      (opened.ok() && (*opened)->headers().file.e_machine != kElfMachine)) {
    return Refusal(module.name_ + " is a 32-bit program, and the hooks are for " + kMachineName,
                   "Build it for 64 bits, or use heaptrack");
  }
  if (!opened.ok()) return Unusable(opened.status().message());
  module.file_ = *std::move(opened);
  const ElfHeaders& headers = module.file_->headers();
  if (headers.has_too_many_sections || headers.file.e_phnum > ElfHeaders::kMaxSegments) {
    return Unusable(module.name_ + " has too many sections");
  }
  module.ReadSegments(start);
  // The bounds of an implied table are a guess, on which no write may rest.
  if (wanted == nullptr || headers.are_sections_implied) return module;
  for (const uint32_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const absl::Status read = module.ReadSymbols(type, wanted);
    if (!read.ok()) return Unusable(read.message());
  }
  if (module.file_->UnwindIndex().header.sh_size != 0) {
    module.unwind_entries_ = std::make_unique<FrameTable>(*module.file_, FrameFormat::kEhFrame);
  }
  return module;
}

void LoadedModule::ReadSegments(VirtualAddress start) {
  for (const Elf64_Phdr& header : file_->headers().segments) {
    if (header.p_type == PT_INTERP) has_interpreter_ = true;
    if (header.p_type == PT_LOAD && segments_.empty()) bias_ = start - PageDown(header.p_vaddr);
    const AddressRange range{bias_ + header.p_vaddr, bias_ + header.p_vaddr + header.p_memsz};
    if (header.p_type == PT_DYNAMIC) dynamic_section_ = range;
    if (header.p_type != PT_LOAD || range.empty()) continue;
    segments_.push_back({range, header.p_offset, header.p_filesz, (header.p_flags & PF_X) != 0});
  }
}

absl::Status LoadedModule::ReadSymbols(uint32_t table_type, NameFilter wanted) {
  const Section* table = file_->FindSectionOfType(table_type);
  if (table == nullptr || table->header.sh_link >= file_->sections().size()) return {};
  const Section& strings = file_->sections()[table->header.sh_link];
  if (!IsReadableTable(*table) || !IsReadableTable(strings)) return {};
  has_symbol_table_ |= table_type == SHT_SYMTAB;
  ASSIGN_OR_RETURN(const std::vector<uint8_t> names, file_->Read(strings));
  return file_->ForEach<Elf64_Sym>(*table, [&](const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF) return;
    const std::string_view name = NameAt(names, symbol.st_name);
    if (wanted(name)) AddSymbol(name, symbol, table_type == SHT_DYNSYM);
  });
}

// Of several symbols with one name, an exported one wins, and then a global one.
void LoadedModule::AddSymbol(std::string_view name, const Elf64_Sym& symbol, bool dynamic) {
  constexpr size_t kMaxSymbols = 1 << 17;
  if (symbols_.size() == kMaxSymbols) return;
  const bool global = ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
  const Symbol entry{bias_ + symbol.st_value, symbol.st_size,
                     ELF64_ST_TYPE(symbol.st_info) == STT_FUNC, dynamic && global};
  const auto [known, added] = symbols_.emplace(std::string(name), entry);
  if (!added && global && !known->second.exported) known->second = entry;
}

uint64_t LoadedModule::HeadersEnd() const {
  const Elf64_Ehdr& header = file_->headers().file;
  return header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
}

const LoadedModule::Symbol* LoadedModule::Find(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

std::vector<std::string> LoadedModule::NamesEndingIn(std::string_view suffix) const {
  std::vector<std::string> names;
  for (const auto& [name, symbol] : symbols_) {
    if (name.ends_with(suffix)) names.push_back(name);
  }
  return names;
}

VirtualAddress LoadedModule::FunctionBefore(VirtualAddress address) const {
  if (unwind_entries_ == nullptr || address == bias_) return 0;
  const std::optional<FileAddress> start = unwind_entries_->LastStartUpTo({address - bias_ - 1});
  return start ? bias_ + start->value : 0;
}

std::vector<uint8_t> LoadedModule::OriginalBytes(AddressRange range) const {
  for (const Segment& segment : segments_) {
    if (range.start < PageDown(segment.range.start) || range.end > PageUp(segment.range.end)) {
      continue;
    }
    // A page shows all of the file that falls in it, unless the segment ends in zeros.
    const uint64_t file_end = segment.file_size < segment.range.size()
                                  ? segment.range.start + segment.file_size
                                  : range.end;
    const AddressRange in_file{range.start, std::min(range.end, file_end)};
    std::vector<uint8_t> bytes(range.size());
    if (in_file.empty() || pread(file_->source().fd(), bytes.data(), in_file.size(),
                                 segment.file_offset + range.start - segment.range.start) >= 0) {
      return bytes;
    }
  }
  return {};
}

}  // namespace profd
