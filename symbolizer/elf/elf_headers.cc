#include "symbolizer/elf/elf_headers.h"

#include <algorithm>
#include <cstring>

#include "base/byte_reader.h"
#include "symbolizer/elf/segment_sections.h"

namespace profd {
namespace {

constexpr uint64_t kMaxNameBytes = 1 << 20;
constexpr size_t kLongestSectionName = 64;
constexpr size_t kMaxNoteSections = 32;
constexpr uint64_t kMaxNoteBytes = 16384;
constexpr size_t kLongestBuildId = 64;

// Empty unless they are all there.
template <typename T>
std::vector<T> ReadArray(const TargetFile& file, uint64_t offset, size_t count) {
  std::vector<T> items(count);
  const std::span bytes(reinterpret_cast<uint8_t*>(items.data()), count * sizeof(T));
  if (file.Read(offset, bytes) != bytes.size()) items.clear();
  return items;
}

void ReadSections(const TargetFile& file, uint64_t start, size_t max_sections, ElfHeaders& result) {
  const Elf64_Ehdr& header = result.file;
  if (header.e_shoff == 0) return;
  // Numbers that do not fit the file's header are kept in the null section's.
  const auto null = ReadArray<Elf64_Shdr>(file, start + header.e_shoff, 1);
  if (null.empty()) return;
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : null[0].sh_size;
  const uint32_t names_at = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : null[0].sh_link;
  result.has_too_many_sections = count > max_sections;
  if (result.has_too_many_sections) return;
  const auto table = ReadArray<Elf64_Shdr>(file, start + header.e_shoff, count);
  std::vector<uint8_t> names;
  if (names_at < table.size()) {
    names = ReadBytes(file, start + table[names_at].sh_offset,
                      std::min(table[names_at].sh_size, kMaxNameBytes));
  }
  result.sections.reserve(table.size());
  for (Elf64_Shdr section : table) {
    section.sh_offset += start;
    Bytes name = Bytes(names).subspan(std::min<size_t>(section.sh_name, names.size()));
    name = name.first(std::min(name.size(), kLongestSectionName));
    result.sections.push_back({{name.begin(), std::ranges::find(name, 0)}, section});
  }
}

bool FindBuildIdIn(const TargetFile& file, const Elf64_Shdr& notes, ElfHeaders& result) {
  const std::vector<uint8_t> bytes =
      ReadBytes(file, notes.sh_offset, std::min(notes.sh_size, kMaxNoteBytes));
  ByteReader reader(bytes);
  const auto position = [&] { return bytes.size() - reader.remaining(); };
  const auto align = [&] { reader.Take(-position() % (notes.sh_addralign == 8 ? 8 : 4)); };
  for (; reader.remaining() > 0; align()) {
    const auto note = reader.Read<Elf64_Nhdr>();
    const Bytes owner = reader.Take(note.n_namesz);
    align();
    const uint64_t offset = notes.sh_offset + position();
    const Bytes id = reader.Take(note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && std::ranges::equal(owner, ELF_NOTE_GNU) && !id.empty() &&
        id.size() <= kLongestBuildId) {
      result.build_id.assign(id.begin(), id.end());
      result.build_id_offset = offset;
      return true;
    }
  }
  return false;
}

void FindBuildId(const TargetFile& file, ElfHeaders& result) {
  size_t searched = 0;
  for (const Section& section : result.sections) {
    if (section.header.sh_type != SHT_NOTE) continue;
    if (FindBuildIdIn(file, section.header, result) || ++searched == kMaxNoteSections) return;
  }
}

}  // namespace

absl::StatusOr<ElfHeaders> ElfHeaders::Read(const TargetFile& file, uint64_t start,
                                            const std::string& path, size_t max_sections) {
  const auto first = ReadArray<Elf64_Ehdr>(file, start, 1);
  if (first.empty() || std::memcmp(first[0].e_ident, ELFMAG, SELFMAG) != 0) {
    return absl::InvalidArgumentError(path + " is not an ELF file");
  }
  const Elf64_Ehdr& header = first[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return absl::UnimplementedError(path + " is not 64-bit code");
  }
  ElfHeaders result{
      .file = header,
      .segments = ReadArray<Elf64_Phdr>(file, start + header.e_phoff,
                                        std::min<size_t>(header.e_phnum, kMaxSegments))};
  for (Elf64_Phdr& segment : result.segments) segment.p_offset += start;
  ReadSections(file, start, max_sections, result);
  result.are_sections_implied = result.sections.empty();
  if (result.are_sections_implied) result.sections = SectionsFromSegments(file, result.segments);
  FindBuildId(file, result);
  return result;
}

std::vector<uint8_t> ReadBytes(const TargetFile& file, uint64_t offset, size_t size) {
  std::vector<uint8_t> bytes(size);
  bytes.resize(file.Read(offset, bytes));
  return bytes;
}

}  // namespace profd
