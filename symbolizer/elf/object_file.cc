#include "symbolizer/elf/object_file.h"

#include <absl/strings/escaping.h>
#include <unistd.h>

#include <algorithm>

namespace profd {
namespace {

constexpr uint64_t kMaxWholeSection = 1 << 30;
// No table holds this many zeros.
constexpr uint64_t kMaxHoleBytes = 16 << 20;
constexpr size_t kMaxString = 16384;

std::string Hexadecimal(const std::vector<uint8_t>& bytes) {
  return absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
}

// A file system that cannot tell has no holes.
bool IsSparse(int fd, off_t start, off_t end) {
  uint64_t holes = 0;
  for (off_t data = start; data < end && holes <= kMaxHoleBytes;) {
    const off_t hole = lseek(fd, data, SEEK_HOLE);
    if (hole < data || hole >= end) break;
    data = lseek(fd, hole, SEEK_DATA);
    if (data <= hole || data > end) data = end;
    holes += std::max<off_t>(data - hole, 4096);
  }
  return holes > kMaxHoleBytes;
}

bool HasContents(const Section& section) {
  return section.header.sh_type != SHT_NOBITS && section.header.sh_size > 0;
}

absl::Status Unreadable(const ObjectFile& file, const Section& section, const std::string& why) {
  return absl::DataLossError("cannot read " + section.name + " of " + file.path() + ": " + why);
}

}  // namespace

FileStamp FileStamp::Of(const struct stat& info) {
  return {info.st_dev, info.st_ino, static_cast<uint64_t>(info.st_size), info.st_mtim.tv_sec,
          info.st_mtim.tv_nsec};
}

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::Open(
    TargetFile source, std::string path, std::shared_ptr<const ScopedFd> root,
    size_t max_sections) {
  return OpenAt(0, std::make_shared<FileStore>(std::move(source), std::move(root)), std::move(path),
                max_sections);
}

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::OpenEmbedded(uint64_t offset) const {
  return OpenAt(offset, store_, path_, ElfHeaders::kMaxSections);
}

absl::StatusOr<std::shared_ptr<const ObjectFile>> ObjectFile::OpenAt(
    uint64_t offset, std::shared_ptr<FileStore> store, std::string path, size_t max_sections) {
  std::shared_ptr<ObjectFile> file(new ObjectFile());
  const TargetFile source = store->source();
  file->stamp_ = FileStamp::Of(store->Info());
  auto answer =
      source.Guarded([=] { return ElfHeaders::Read(source, offset, path, max_sections); });
  if (!answer) return Stalled(path);
  ASSIGN_OR_RETURN(file->headers_, *std::move(answer));
  file->is_from_target_ = store->root() != nullptr;
  file->store_ = std::move(store);
  file->path_ = std::move(path);
  file->build_id_ = Hexadecimal(file->headers_.build_id);
  return file;
}

Section ObjectFile::UnwindIndex() const {
  const auto index = std::ranges::find(headers_.segments, PT_GNU_EH_FRAME, &Elf64_Phdr::p_type);
  if (index == headers_.segments.end()) return {};
  return {.header = {
              .sh_addr = index->p_vaddr, .sh_offset = index->p_offset, .sh_size = index->p_filesz}};
}

std::optional<FileAddress> ObjectFile::CodeAddressAt(uint64_t file_offset) const {
  // A mapping starts on a page boundary. With lld and mold, that is before its segment.
  for (const uint64_t slack_mask : {0x0, 0xfff}) {
    for (const Elf64_Phdr& segment : headers_.segments) {
      const AddressRange reach{segment.p_offset & ~slack_mask, segment.p_offset + segment.p_filesz};
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
          reach.Contains(file_offset)) {
        return FileAddress{segment.p_vaddr + (file_offset - segment.p_offset)};
      }
    }
  }
  return std::nullopt;
}

const Section* ObjectFile::FindSection(std::string_view name) const {
  for (const Section& section : sections()) {
    if (section.name == name && HasContents(section)) return &section;
  }
  return nullptr;
}

const Section* ObjectFile::FindSectionOfType(uint32_t type) const {
  for (const Section& section : sections()) {
    if (section.header.sh_type == type && HasContents(section)) return &section;
  }
  return nullptr;
}

absl::Status ObjectFile::CheckReadable(const Section& section) const {
  const FileStamp now = FileStamp::Of(store_->Info());
  const Elf64_Shdr& header = section.header;
  if (header.sh_offset > now.size || header.sh_size > now.size - header.sh_offset) {
    return Unreadable(*this, section, "the file is truncated");
  }
  // A file that was only touched still has its build id.
  if (now != stamp_ &&
      (build_id_.empty() || Hexadecimal(ReadBytes(source(), headers_.build_id_offset,
                                                  build_id_.size() / 2)) != build_id_)) {
    return Unreadable(*this, section, "the file has been overwritten");
  }
  return absl::OkStatus();
}

absl::Status ObjectFile::CheckDense(const Section& section) const {
  RETURN_IF_ERROR(CheckReadable(section));
  if (section.header.sh_size <= kMaxHoleBytes) return absl::OkStatus();
  const TargetFile file = source();
  const std::optional<bool> is_sparse = file.Guarded([file, header = section.header] {
    return IsSparse(file.fd(), header.sh_offset, header.sh_offset + header.sh_size);
  });
  if (!is_sparse) return Stalled(path_);
  return *is_sparse ? Unreadable(*this, section, "over 16 MiB of it are holes") : absl::OkStatus();
}

absl::Status ObjectFile::Read(const Section& section, uint64_t offset,
                              std::span<uint8_t> into) const {
  if (offset > section.header.sh_size || into.size() > section.header.sh_size - offset) {
    return Unreadable(*this, section, "an offset lies outside it");
  }
  const StallWatch watch;
  const size_t size = source().Read(section.header.sh_offset + offset, into);
  if (watch.stalled()) return Stalled(path_);
  // Checking afterwards also catches a change during the read.
  RETURN_IF_ERROR(CheckReadable(section));
  return size == into.size() ? absl::OkStatus() : Unreadable(*this, section, "the read failed");
}

absl::StatusOr<std::vector<uint8_t>> ObjectFile::Read(const Section& section) const {
  RETURN_IF_ERROR(CheckDense(section));
  if (section.header.sh_size > kMaxWholeSection) {
    return Unreadable(*this, section, "it is too large");
  }
  std::vector<uint8_t> bytes(section.header.sh_size);
  RETURN_IF_ERROR(Read(section, 0, bytes));
  return bytes;
}

std::vector<uint8_t> ObjectFile::ReadIfSmall(const Section* section, uint64_t max_bytes) const {
  if (section == nullptr || section->header.sh_size > max_bytes) return {};
  return Read(*section).value_or(std::vector<uint8_t>());
}

std::vector<uint8_t> ObjectFile::BytesAt(FileAddress address, uint64_t size) const {
  for (const Section& section : sections()) {
    if ((section.header.sh_flags & SHF_ALLOC) == 0 || !HasContents(section) ||
        !section.addresses().Contains(address.value)) {
      continue;
    }
    std::vector<uint8_t> bytes(std::min(size, section.addresses().end - address.value));
    if (!Read(section, address.value - section.header.sh_addr, bytes).ok()) break;
    return bytes;
  }
  return {};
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
