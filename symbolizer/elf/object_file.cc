#include "symbolizer/elf/object_file.h"

#include <absl/strings/escaping.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "symbolizer/elf/segment_sections.h"

namespace profd {
namespace {

// A sparse file can claim any size at no cost to its author.
constexpr uint64_t kMaxWholeSection = 1 << 30;
constexpr size_t kMaxSections = 1 << 16;
constexpr size_t kMaxSectionName = 64;
constexpr size_t kMaxString = 16384;

using ScopedElf = std::unique_ptr<Elf, int (*)(Elf*)>;

// libelf's handles cannot be shared between threads, so none is kept. Null on failure.
ScopedElf OpenElf(const TargetFile& file) {
  static const bool kLibraryReady = elf_version(EV_CURRENT) != EV_NONE;
  return {kLibraryReady ? elf_begin(file.fd(), ELF_C_READ, nullptr) : nullptr, elf_end};
}

std::string BuildIdOf(Elf* elf) {
  const void* id = nullptr;
  const ssize_t size = elf == nullptr ? 0 : dwelf_elf_gnu_build_id(elf, &id);
  if (size <= 0 || size > 64) return "";
  return absl::BytesToHexString(absl::string_view(static_cast<const char*>(id), size));
}

std::vector<Section> SectionsOf(Elf* elf) {
  size_t count = 0;
  size_t names = 0;
  if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0) return {};
  std::vector<Section> sections(std::min(count, kMaxSections));
  for (size_t i = 0; i < sections.size(); ++i) {
    if (gelf_getshdr(elf_getscn(elf, i), &sections[i].header) == nullptr) return {};
    if (const char* name = elf_strptr(elf, names, sections[i].header.sh_name)) {
      sections[i].name.assign(name, strnlen(name, kMaxSectionName));
    }
  }
  return sections;
}

bool HasContents(const Section& section) {
  return section.header.sh_type != SHT_NOBITS && section.header.sh_size > 0;
}

absl::Status Unreadable(const ObjectFile& file, const Section& section, const std::string& why) {
  return absl::DataLossError("cannot read " + section.name + " of " + file.path() + ": " + why);
}

}  // namespace

FileStamp FileStamp::Of(const TargetFile& file) {
  const struct stat info = file.Info();
  return {info.st_dev, info.st_ino, static_cast<uint64_t>(info.st_size), info.st_mtim.tv_sec,
          info.st_mtim.tv_nsec};
}

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::Open(
    TargetFile source, std::string path, std::shared_ptr<const ScopedFd> root) {
  std::shared_ptr<ObjectFile> file(new ObjectFile());
  file->source_ = std::move(source);
  file->path_ = std::move(path);
  file->root_ = std::move(root);
  file->stamp_ = FileStamp::Of(file->source_);
  const std::optional<absl::Status> status =
      file->source_.Guarded([file] { return file->ReadHeaders(); });
  if (!status) return Stalled(file->path_);
  RETURN_IF_ERROR(*status);
  return file;
}

absl::Status ObjectFile::ReadHeaders() {
  const ScopedElf elf = OpenElf(source_);
  GElf_Ehdr header;
  size_t segment_count = 0;
  if (elf == nullptr || gelf_getehdr(elf.get(), &header) == nullptr ||
      elf_getphdrnum(elf.get(), &segment_count) != 0) {
    return absl::InvalidArgumentError(path_ + " is not an ELF file");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return absl::UnimplementedError(path_ + " is not 64-bit code");
  }
  entry_point_ = {header.e_entry};
  for (size_t i = 0; i < segment_count; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf.get(), i, &segment) == nullptr) break;
    if (segment.p_type == PT_GNU_EH_FRAME) {
      unwind_index_.header = {
          .sh_addr = segment.p_vaddr, .sh_offset = segment.p_offset, .sh_size = segment.p_filesz};
    }
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    code_segments_.push_back(
        {{segment.p_offset, segment.p_offset + segment.p_filesz}, segment.p_vaddr});
  }
  build_id_ = BuildIdOf(elf.get());
  sections_ = SectionsOf(elf.get());
  if (sections_.empty()) sections_ = SectionsFromSegments(elf.get());
  return absl::OkStatus();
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

const Section* ObjectFile::FindSection(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name && HasContents(section)) return &section;
  }
  return nullptr;
}

const Section* ObjectFile::FindSectionOfType(uint32_t type) const {
  for (const Section& section : sections_) {
    if (section.header.sh_type == type && HasContents(section)) return &section;
  }
  return nullptr;
}

absl::Status ObjectFile::CheckReadable(const Section& section) const {
  const FileStamp now = FileStamp::Of(source_);
  const Elf64_Shdr& header = section.header;
  if (header.sh_offset > now.size || header.sh_size > now.size - header.sh_offset) {
    return Unreadable(*this, section, "the file is truncated");
  }
  // A file that was only touched still has its build id.
  const auto id_now = [source = source_] { return BuildIdOf(OpenElf(source).get()); };
  if (now != stamp_ && (build_id_.empty() || source_.Guarded(id_now) != build_id_)) {
    return Unreadable(*this, section, "the file has been overwritten");
  }
  return absl::OkStatus();
}

absl::Status ObjectFile::Read(const Section& section, uint64_t offset,
                              std::span<uint8_t> into) const {
  if (offset > section.header.sh_size || into.size() > section.header.sh_size - offset) {
    return Unreadable(*this, section, "an offset lies outside it");
  }
  const size_t size = source_.Read(section.header.sh_offset + offset, into);
  // Checking afterwards also catches a change during the read.
  RETURN_IF_ERROR(CheckReadable(section));
  return size == into.size() ? absl::OkStatus() : Unreadable(*this, section, "the read failed");
}

absl::StatusOr<std::vector<uint8_t>> ObjectFile::Read(const Section& section) const {
  RETURN_IF_ERROR(CheckReadable(section));
  if (section.header.sh_size > kMaxWholeSection) {
    return Unreadable(*this, section, "it is too large");
  }
  std::vector<uint8_t> bytes(section.header.sh_size);
  RETURN_IF_ERROR(Read(section, 0, bytes));
  return bytes;
}

absl::StatusOr<std::string> ObjectFile::ReadString(const Section& table, uint64_t offset) const {
  const uint64_t available = table.header.sh_size - std::min(offset, table.header.sh_size);
  std::string text;
  for (const uint64_t size : {size_t{256}, kMaxString}) {
    text.resize(std::min(size, available));
    RETURN_IF_ERROR(Read(table, offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()}));
    if (const size_t end = text.find('\0'); end != std::string::npos) return text.substr(0, end);
  }
  return text;
}

}  // namespace profd
