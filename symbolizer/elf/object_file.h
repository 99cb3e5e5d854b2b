#pragma once

#include <libelf.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/scoped_fd.h"
#include "base/status.h"

namespace profd {

struct ElfDeleter {
  void operator()(Elf* elf) const { elf_end(elf); }
};
using ScopedElf = std::unique_ptr<Elf, ElfDeleter>;

// An open 64-bit ELF file, and what its headers say. It never changes, so all threads share it.
// libelf's handles cannot be shared: each user takes its own from OpenElf.
class ObjectFile {
 public:
  // `path` is the file's name inside the directory `root`, where its debug files are looked for.
  // `root` may be null.
  static absl::StatusOr<std::shared_ptr<const ObjectFile>> Open(
      ScopedFd fd, std::string path, std::shared_ptr<const ScopedFd> root);

  // A handle that reads the parts it is asked for into memory of its own, so that a file which
  // shrinks gives errors and no SIGBUS. It must not outlive this object. Null on failure.
  ScopedElf OpenElf() const;

  // The address of the code at a file offset. Empty outside the executable segments' pages.
  std::optional<FileAddress> CodeAddressAt(uint64_t file_offset) const;

  int fd() const { return fd_.get(); }
  const std::string& path() const { return path_; }
  const std::shared_ptr<const ScopedFd>& root() const { return root_; }
  // In hexadecimal. Empty if there is none.
  const std::string& build_id() const { return build_id_; }
  FileAddress entry_point() const { return entry_point_; }

 private:
  struct Segment {
    AddressRange offsets;
    uint64_t address = 0;
  };

  ObjectFile() = default;

  ScopedFd fd_;
  std::string path_;
  std::shared_ptr<const ScopedFd> root_;
  std::string build_id_;
  FileAddress entry_point_;
  std::vector<Segment> code_segments_;
};

}  // namespace profd
