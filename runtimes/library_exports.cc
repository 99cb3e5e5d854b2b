#include "runtimes/library_exports.h"

#include "base/byte_reader.h"
#include "base/text.h"
#include "collector/files/mapped_file.h"
#include "symbolizer/elf/object_file.h"

namespace profd {
namespace {

constexpr uint64_t kLargestTable = uint64_t{16} << 20;

absl::StatusOr<std::vector<uint8_t>> ReadTable(const ObjectFile& file, std::string_view name) {
  const Section* section = file.FindSection(name);
  if (section == nullptr || section->header.sh_size > kLargestTable) {
    return absl::NotFoundError("no usable symbol table");
  }
  return file.Read(*section);
}

}  // namespace

LibraryExports::LibraryExports(const ProcessAccess& access, std::string_view prefix) {
  if (access.process == nullptr) return;
  for (const MapsEntry& entry : access.process->Maps().value_or(std::vector<MapsEntry>())) {
    if (entry.executable && BaseName(entry.path).starts_with(prefix) && Load(access, entry).ok()) {
      return;
    }
  }
}

absl::Status LibraryExports::Load(const ProcessAccess& access, const MapsEntry& code) {
  ASSIGN_OR_RETURN(TargetFile fd, OpenMappedFile(access.proc_dir(), access.root_fd(), code, Now()));
  ASSIGN_OR_RETURN(const auto file, ObjectFile::Open(std::move(fd), code.path, nullptr));
  const std::optional<FileAddress> start = file->CodeAddressAt(code.file_offset);
  if (!start) return absl::NotFoundError("not the library's code");
  bias_ = code.range.start - start->value;
  ASSIGN_OR_RETURN(names_, ReadTable(*file, ".dynstr"));
  ASSIGN_OR_RETURN(symbols_, ReadTable(*file, ".dynsym"));
  return absl::OkStatus();
}

VirtualAddress LibraryExports::Find(std::string_view symbol) const {
  for (ByteReader symbols(symbols_); symbols.remaining() > 0;) {
    const auto entry = symbols.Read<Elf64_Sym>();
    ByteReader names(names_);
    names.Take(entry.st_name);
    if (entry.st_shndx != SHN_UNDEF && names.ReadString() == symbol) return entry.st_value + bias_;
  }
  return 0;
}

}  // namespace profd
