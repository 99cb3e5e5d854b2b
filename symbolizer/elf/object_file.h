#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/io/target_file.h"
#include "symbolizer/elf/elf_headers.h"
#include "symbolizer/elf/file_store.h"

namespace profd {

// Tells one state of one file from every other.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_seconds = 0;
  int64_t modified_nanos = 0;

  static FileStamp Of(const struct stat& info);
  static FileStamp Of(const TargetFile& file) { return Of(file.Info()); }
  bool operator==(const FileStamp&) const = default;
};

// An open 64-bit ELF file, and what its headers say. Only where its bytes are read from can change.
// It is read, never mapped, so a file that shrinks gives errors and no SIGBUS. Thread-safe.
class ObjectFile {
 public:
  // `path` is the file's name inside the directory `root`, where its debug files are looked for.
  // `root` may be null.
  static absl::StatusOr<std::shared_ptr<const ObjectFile>> Open(
      TargetFile source, std::string path, std::shared_ptr<const ScopedFd> root,
      size_t max_sections = ElfHeaders::kMaxSections);

  // The ELF file that starts `offset` bytes into this one. Its offsets count from the start of this
  // one, as those of its mappings do.
  absl::StatusOr<std::shared_ptr<const ObjectFile>> OpenEmbedded(uint64_t offset) const;

  // The segment that holds .eh_frame_hdr, as a section. Its size is 0 if there is none.
  Section UnwindIndex() const;

  // The address of the code at a file offset. Empty outside the executable segments' pages.
  std::optional<FileAddress> CodeAddressAt(uint64_t file_offset) const;

  // The first section of that name or type with contents in this file, or null.
  const Section* FindSection(std::string_view name) const;
  const Section* FindSectionOfType(uint32_t type) const;

  // Fails if the section is not all there, and once the file has been overwritten with another.
  absl::Status CheckReadable(const Section& section) const;
  // Also fails if much of the section is a hole. A sparse file can claim any size at no cost to its
  // author, so this comes before all work that grows with a section's size.
  absl::Status CheckDense(const Section& section) const;
  // These return the bytes as they are stored, and fail as above.
  absl::Status Read(const Section& section, uint64_t offset, std::span<uint8_t> into) const;
  absl::StatusOr<std::vector<uint8_t>> Read(const Section& section) const;

  // These give nothing, or zeros, where those would fail. `section` may be null.
  std::vector<uint8_t> ReadIfSmall(const Section* section, uint64_t max_bytes) const;
  template <typename T>
  T ReadValue(const Section& section, uint64_t offset) const {
    std::array<uint8_t, sizeof(T)> bytes{};
    return Read(section, offset, bytes).ok() ? std::bit_cast<T>(bytes) : T{};
  }
  // Up to `size` bytes, fewer where their section ends.
  std::vector<uint8_t> BytesAt(FileAddress address, uint64_t size) const;
  // Calls `visit` with each entry of a table, such as each Elf64_Sym. It holds only a few at a
  // time.
  template <typename Entry, typename Visit>
  absl::Status ForEach(const Section& table, Visit visit) const {
    constexpr size_t kEntriesPerRead = 4096;
    const size_t count = table.header.sh_size / sizeof(Entry);
    std::vector<Entry> entries;
    for (size_t first = 0; first < count; first += entries.size()) {
      entries.resize(std::min(kEntriesPerRead, count - first));
      RETURN_IF_ERROR(
          Read(table, first * sizeof(Entry),
               {reinterpret_cast<uint8_t*>(entries.data()), entries.size() * sizeof(Entry)}));
      for (const Entry& entry : entries) visit(entry);
    }
    return absl::OkStatus();
  }
  // One string of a string table, cut off if it is absurdly long.
  absl::StatusOr<std::string> ReadString(const Section& table, uint64_t offset) const;

  // By their indexes in the file.
  const std::vector<Section>& sections() const { return headers_.sections; }
  const ElfHeaders& headers() const { return headers_; }
  const FileStamp& stamp() const { return stamp_; }
  TargetFile source() const { return store_->source(); }
  const std::string& path() const { return path_; }
  std::shared_ptr<const ScopedFd> root() const { return store_->root(); }
  // Whether it was opened with a root, which it may since have given up.
  bool is_from_target() const { return is_from_target_; }
  // The files that are embedded in it have the same.
  FileStore& store() const { return *store_; }
  // In hexadecimal. Empty if there is none.
  const std::string& build_id() const { return build_id_; }
  FileAddress entry_point() const { return {headers_.file.e_entry}; }

 private:
  ObjectFile() = default;

  static absl::StatusOr<std::shared_ptr<const ObjectFile>> OpenAt(uint64_t offset,
                                                                  std::shared_ptr<FileStore> store,
                                                                  std::string path,
                                                                  size_t max_sections);

  std::shared_ptr<FileStore> store_;
  std::string path_;
  bool is_from_target_ = false;
  std::string build_id_;
  ElfHeaders headers_;
  FileStamp stamp_;
};

}  // namespace profd
