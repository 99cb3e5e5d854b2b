#include "collector/heap/module.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/byte_reader.h"
#include "base/text.h"
#include "collector/heap/refusal.h"

namespace profd {

class ModuleParser {
 public:
  ModuleParser(LoadedModule& module, Elf* elf) : module_(module), elf_(elf) {}

  void ReadSegments(VirtualAddress start) {
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf_, i, &header) != nullptr; ++i) {
      if (header.p_type == PT_INTERP) module_.has_interpreter_ = true;
      if (header.p_type == PT_LOAD && module_.segments_.empty()) {
        bias_ = start - PageDown(header.p_vaddr);
      }
      const AddressRange range{bias_ + header.p_vaddr, bias_ + header.p_vaddr + header.p_memsz};
      if (header.p_type == PT_DYNAMIC) module_.dynamic_section_ = range;
      if (header.p_type == PT_GNU_EH_FRAME) module_.unwind_index_ = range;
      if (header.p_type != PT_LOAD || range.empty()) continue;
      module_.segments_.push_back({range, header.p_offset, header.p_filesz,
                                   (header.p_flags & PF_W) != 0, (header.p_flags & PF_X) != 0});
    }
  }

  void ReadSymbols(const std::function<bool(std::string_view)>& wanted) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
      // A file has one of each. libelf reads all that a table claims, and keeps it.
      bool& has_read = header.sh_type == SHT_SYMTAB ? module_.has_symbol_table_ : has_read_exports_;
      if (has_read || !IsModest(section) || !IsModest(elf_getscn(elf_, header.sh_link))) continue;
      has_read = true;
      Elf_Data* data = elf_getdata(section, nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
        if (symbol.st_shndx == SHN_UNDEF) continue;
        const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
        if (name != nullptr && wanted(name)) Add(name, symbol, header.sh_type == SHT_DYNSYM);
      }
    }
  }

 private:
  static bool IsModest(Elf_Scn* section) {
    constexpr uint64_t kLargestTable = uint64_t{256} << 20;
    GElf_Shdr header;
    return gelf_getshdr(section, &header) != nullptr && header.sh_size <= kLargestTable &&
           (header.sh_flags & SHF_COMPRESSED) == 0;
  }

  // Of several symbols with one name, an exported one wins, and then a global one.
  void Add(const char* name, const GElf_Sym& symbol, bool dynamic) {
    constexpr size_t kMostSymbols = 1 << 17;
    if (module_.symbols_.size() == kMostSymbols) return;
    const bool global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
    const LoadedModule::Symbol entry{bias_ + symbol.st_value, symbol.st_size,
                                     GELF_ST_TYPE(symbol.st_info) == STT_FUNC, dynamic && global};
    const auto [known, added] = module_.symbols_.emplace(name, entry);
    if (!added && global && !known->second.exported) known->second = entry;
  }

  LoadedModule& module_;
  Elf* elf_;
  uint64_t bias_ = 0;
  bool has_read_exports_ = false;
};

absl::StatusOr<LoadedModule> LoadedModule::Read(
    const std::string& name, TargetFile file, VirtualAddress start,
    const std::function<bool(std::string_view)>& wanted) {
  LoadedModule module;
  module.name_ = Printable(name);
  module.file_ = std::move(file);
  Elf64_Ehdr header{};
  module.file_.Read(0, {reinterpret_cast<uint8_t*>(&header), sizeof(header)});
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return Refusal(module.name_ + " is not an ELF file", "CPU profiles still work");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    return Refusal(module.name_ + " is a 32-bit program, and the hooks are for x86-64",
                   "Build it for 64 bits, or use heaptrack");
  }
  // These marks stand for counts of any size, which libelf would make room for.
  if ((header.e_shnum == 0 && header.e_shoff != 0) || header.e_phnum == PN_XNUM) {
    return Refusal(module.name_ + " has too many sections", "CPU profiles still work");
  }
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  // Reading, unlike mapping, cannot fault if the file shrinks.
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      elf_begin(module.file_.fd(), ELF_C_READ, nullptr), elf_end);
  module.headers_end_ = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  ModuleParser parser(module, elf.get());
  parser.ReadSegments(start);
  if (wanted) parser.ReadSymbols(wanted);
  return module;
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

// .eh_frame_hdr lists the functions in order, relative to itself. Every linker uses this encoding.
VirtualAddress LoadedModule::FunctionBefore(VirtualAddress address) const {
  constexpr int32_t kUsualEncoding = 0x3b031b01;
  const auto word = [&](uint64_t index) {
    const VirtualAddress at = unwind_index_.start + 4 * index;
    return ByteReader(OriginalBytes({at, at + 4})).Read<int32_t>();
  };
  if (unwind_index_.empty() || word(0) != kUsualEncoding) return 0;
  VirtualAddress before = 0;
  for (uint64_t low = 0, high = static_cast<uint32_t>(word(2)); low < high;) {
    const uint64_t middle = (low + high) / 2;
    const VirtualAddress start = unwind_index_.start + word(3 + 2 * middle);
    if (start < address) {
      before = start;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return before;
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
    if (in_file.empty() || pread(file_.fd(), bytes.data(), in_file.size(),
                                 segment.file_offset + range.start - segment.range.start) >= 0) {
      return bytes;
    }
  }
  return {};
}

}  // namespace profd
