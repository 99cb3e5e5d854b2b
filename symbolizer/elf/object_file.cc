#include "symbolizer/elf/object_file.h"

#include <absl/strings/escaping.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

namespace profd {

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::Open(
    ScopedFd fd, std::string path, std::shared_ptr<const ScopedFd> root) {
  std::shared_ptr<ObjectFile> file(new ObjectFile());
  file->fd_ = std::move(fd);
  file->path_ = std::move(path);
  file->root_ = std::move(root);

  const ScopedElf elf = file->OpenElf();
  GElf_Ehdr header;
  size_t segment_count = 0;
  if (elf == nullptr || gelf_getehdr(elf.get(), &header) == nullptr ||
      elf_getphdrnum(elf.get(), &segment_count) != 0) {
    return absl::InvalidArgumentError(file->path_ + " is not an ELF file");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return absl::UnimplementedError(file->path_ + " is not 64-bit code");
  }
  file->entry_point_ = {header.e_entry};
  for (size_t i = 0; i < segment_count; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf.get(), i, &segment) == nullptr) break;
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    file->code_segments_.push_back(
        {{segment.p_offset, segment.p_offset + segment.p_filesz}, segment.p_vaddr});
  }
  const void* id = nullptr;
  if (const ssize_t size = dwelf_elf_gnu_build_id(elf.get(), &id); size > 0 && size <= 64) {
    file->build_id_ = absl::BytesToHexString(absl::string_view(static_cast<const char*>(id), size));
  }
  return file;
}

ScopedElf ObjectFile::OpenElf() const {
  static const bool kLibraryReady = elf_version(EV_CURRENT) != EV_NONE;
  return ScopedElf(kLibraryReady ? elf_begin(fd(), ELF_C_READ, nullptr) : nullptr);
}

std::optional<FileAddress> ObjectFile::CodeAddressAt(uint64_t file_offset) const {
  // A mapping starts on a page boundary. With lld and mold, that is before its segment.
  for (const uint64_t slack_mask : {0x0, 0xfff}) {
    for (const Segment& segment : code_segments_) {
      const AddressRange reach{segment.offsets.start & ~slack_mask, segment.offsets.end};
      if (reach.Contains(file_offset)) {
        return FileAddress{segment.address + (file_offset - segment.offsets.start)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace profd
