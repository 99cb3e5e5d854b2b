// libelf cannot start at an offset, so the headers of an embedded file are read here.

#include <absl/strings/escaping.h>

#include <cstring>

#include "base/byte_reader.h"
#include "symbolizer/elf/object_file.h"

namespace profd {
namespace {

constexpr size_t kMaxSectionName = 64;
constexpr size_t kMaxNoteBytes = 128;

// Empty unless they are all there.
template <typename T>
std::vector<T> ReadArray(const TargetFile& file, uint64_t offset, uint16_t count) {
  std::vector<T> items(count);
  const std::span bytes(reinterpret_cast<uint8_t*>(items.data()), count * sizeof(T));
  if (file.Read(offset, bytes) != bytes.size()) items.clear();
  return items;
}

std::string BuildIdIn(const ObjectFile& file) {
  const Section* note = file.FindSection(".note.gnu.build-id");
  if (note == nullptr || note->header.sh_size > kMaxNoteBytes) return "";
  const std::vector<uint8_t> bytes = file.Read(*note).value_or(std::vector<uint8_t>());
  ByteReader reader(bytes);
  const auto header = reader.Read<Elf64_Nhdr>();
  reader.Take(header.n_namesz);
  const Bytes id = reader.Take(header.n_descsz);
  return absl::BytesToHexString(std::string(id.begin(), id.end()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::OpenEmbedded(uint64_t offset) const {
  const auto headers = ReadArray<Elf64_Ehdr>(source_, offset, 1);
  if (headers.empty() || std::memcmp(headers[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      headers[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return absl::InvalidArgumentError(path_ + " holds no 64-bit ELF file where it says");
  }
  const Elf64_Ehdr& header = headers[0];
  std::shared_ptr<ObjectFile> file(new ObjectFile());
  file->source_ = source_;
  file->path_ = path_;
  file->root_ = root_;
  file->stamp_ = stamp_;
  file->entry_point_ = {header.e_entry};
  for (const auto& segment :
       ReadArray<Elf64_Phdr>(source_, offset + header.e_phoff, header.e_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uint64_t start = offset + segment.p_offset;
    file->code_segments_.push_back({{start, start + segment.p_filesz}, segment.p_vaddr});
  }
  for (auto section : ReadArray<Elf64_Shdr>(source_, offset + header.e_shoff, header.e_shnum)) {
    section.sh_offset += offset;
    file->sections_.push_back({.header = section});
  }
  if (header.e_shstrndx >= file->sections_.size()) {
    return absl::DataLossError("the ELF file inside " + path_ + " is truncated");
  }
  const Section names = file->sections_[header.e_shstrndx];
  for (Section& section : file->sections_) {
    section.name =
        file->ReadString(names, section.header.sh_name).value_or("").substr(0, kMaxSectionName);
  }
  file->build_id_ = BuildIdIn(*file);
  return file;
}

}  // namespace profd
