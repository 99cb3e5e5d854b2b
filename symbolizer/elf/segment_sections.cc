#include "symbolizer/elf/segment_sections.h"

#include <dwarf.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/byte_reader.h"

namespace profd {
namespace {

constexpr uint64_t kMaxDynamicSize = 1 << 16;

// The first bytes of a segment. libelf owns them.
ByteReader StartOf(Elf* elf, const Elf64_Phdr& segment, uint64_t max_size) {
  const Elf_Data* data =
      elf_getdata_rawchunk(elf, segment.p_offset, std::min(segment.p_filesz, max_size), ELF_T_BYTE);
  return ByteReader(data == nullptr ? Bytes()
                                    : Bytes(static_cast<uint8_t*>(data->d_buf), data->d_size));
}

class SectionBuilder {
 public:
  SectionBuilder(Elf* elf, std::span<const Elf64_Phdr> segments) : elf_(elf), segments_(segments) {}

  std::vector<Section> Build() {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_GNU_EH_FRAME) AddUnwindEntries(segment);
      if (segment.p_type == PT_DYNAMIC) AddDynamicSymbols(segment);
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
        Add(".text",
            {.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR, .sh_addr = segment.p_vaddr});
      }
    }
    return std::move(sections_);
  }

 private:
  // .eh_frame ends itself, with a length of zero.
  void AddUnwindEntries(const Elf64_Phdr& index) {
    ByteReader reader = StartOf(elf_, index, 8);
    const Bytes encodings = reader.Take(4);
    const uint64_t address = index.p_vaddr + 4 + reader.Read<int32_t>();
    if (reader.ok() && encodings[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
      Add(".eh_frame", {.sh_type = SHT_PROGBITS, .sh_addr = address});
    }
  }

  void AddDynamicSymbols(const Elf64_Phdr& dynamic) {
    std::map<int64_t, uint64_t> values;
    for (ByteReader reader = StartOf(elf_, dynamic, kMaxDynamicSize); reader.ok();) {
      const auto entry = reader.Read<Elf64_Dyn>();
      values.emplace(entry.d_tag, entry.d_un.d_val);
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
      header.sh_offset = segment.p_offset + offset;
      if (header.sh_size == 0) header.sh_size = segment.p_filesz - offset;
      sections_.push_back({name, header});
      return;
    }
  }

  Elf* elf_;
  std::span<const Elf64_Phdr> segments_;
  std::vector<Section> sections_ = {Section()};
};

}  // namespace

std::vector<Section> SectionsFromSegments(Elf* elf) {
  constexpr size_t kMaxSegments = 256;
  size_t count = 0;
  const Elf64_Phdr* segments = elf64_getphdr(elf);
  if (segments == nullptr || elf_getphdrnum(elf, &count) != 0) return {};
  return SectionBuilder(elf, {segments, std::min(count, kMaxSegments)}).Build();
}

}  // namespace profd
