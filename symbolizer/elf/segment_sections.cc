#include "symbolizer/elf/segment_sections.h"

#include <dwarf.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/byte_reader.h"
#include "symbolizer/elf/elf_headers.h"

namespace profd {
namespace {

constexpr uint64_t kMaxDynamicSize = 1 << 16;

class SectionBuilder {
 public:
  SectionBuilder(const TargetFile& file, std::span<const Elf64_Phdr> segments)
      : file_(file), segments_(segments) {}

  std::vector<Section> Build() {
    bool has_symbols = false;
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_GNU_EH_FRAME) AddUnwindEntries(segment);
      if (segment.p_type == PT_DYNAMIC && !std::exchange(has_symbols, true)) {
        AddDynamicSymbols(segment);
      }
      if (segment.p_type == PT_NOTE) {
        sections_.push_back({".note",
                             {.sh_type = SHT_NOTE,
                              .sh_offset = segment.p_offset,
                              .sh_size = segment.p_filesz,
                              .sh_addralign = segment.p_align}});
      }
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
        Add(".text",
            {.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR, .sh_addr = segment.p_vaddr});
      } else if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) {
        Add(".data", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_WRITE, .sh_addr = segment.p_vaddr});
      } else if (segment.p_type == PT_LOAD) {
        Add(".rodata", {.sh_type = SHT_PROGBITS, .sh_addr = segment.p_vaddr});
      }
    }
    return std::move(sections_);
  }

 private:
  std::vector<uint8_t> StartOf(const Elf64_Phdr& segment, uint64_t max_size) const {
    return ReadBytes(file_, segment.p_offset, std::min(segment.p_filesz, max_size));
  }

  // .eh_frame ends itself, with a length of zero.
  void AddUnwindEntries(const Elf64_Phdr& index) {
    const std::vector<uint8_t> bytes = StartOf(index, 8);
    ByteReader reader(bytes);
    const Bytes encodings = reader.Take(4);
    const uint64_t address = index.p_vaddr + 4 + reader.Read<int32_t>();
    if (reader.ok() && encodings[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
      Add(".eh_frame", {.sh_type = SHT_PROGBITS, .sh_addr = address});
    }
  }

  void AddDynamicSymbols(const Elf64_Phdr& dynamic) {
    std::map<int64_t, uint64_t> values;
    const std::vector<uint8_t> bytes = StartOf(dynamic, kMaxDynamicSize);
    for (ByteReader reader(bytes); reader.ok();) {
      const auto entry = reader.Read<Elf64_Dyn>();
      values.emplace(entry.d_tag, entry.d_un.d_val);
    }
    if (values[DT_RELASZ] != 0) {
      Add(".rela.dyn",
          {.sh_type = SHT_RELA, .sh_addr = values[DT_RELA], .sh_size = values[DT_RELASZ]});
    }
    // Nothing gives the table's size, but linkers put one of these right after it.
    const uint64_t start = values[DT_SYMTAB];
    uint64_t end = UINT64_MAX;
    for (const int64_t tag : {DT_STRTAB, DT_VERSYM, DT_VERNEED, DT_HASH, DT_GNU_HASH}) {
      if (values[tag] > start) end = std::min(end, values[tag]);
    }
    if (start == 0 || end == UINT64_MAX) return;
    const auto strings = static_cast<uint32_t>(sections_.size());
    Add(".dynstr",
        {.sh_type = SHT_STRTAB, .sh_addr = values[DT_STRTAB], .sh_size = values[DT_STRSZ]});
    Add(".dynsym",
        {.sh_type = SHT_DYNSYM, .sh_addr = start, .sh_size = end - start, .sh_link = strings});
  }

  // A section without a size reaches to the end of its segment.
  void Add(const char* name, Elf64_Shdr header) {
    for (const Elf64_Phdr& segment : segments_) {
      const uint64_t offset = header.sh_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
      header.sh_flags |= SHF_ALLOC;
      header.sh_offset = segment.p_offset + offset;
      if (header.sh_size == 0) header.sh_size = segment.p_filesz - offset;
      sections_.push_back({name, header});
      return;
    }
  }

  const TargetFile& file_;
  std::span<const Elf64_Phdr> segments_;
  std::vector<Section> sections_ = {Section()};
};

}  // namespace

std::vector<Section> SectionsFromSegments(const TargetFile& file,
                                          std::span<const Elf64_Phdr> segments) {
  return SectionBuilder(file, segments).Build();
}

}  // namespace profd
