#pragma once

#include <string>
#include <vector>

#include "base/io/target_file.h"
#include "symbolizer/elf/section.h"

namespace profd {

// What the headers of a 64-bit ELF file say. With the usual limit on sections, reading them takes
// under 2 MB, whatever they claim. libelf would allocate as much as they ask for, and cannot start
// at an offset.
struct ElfHeaders {
  // A linked file has a few dozen of each. Further segments are ignored.
  static constexpr size_t kMaxSegments = 256;
  static constexpr size_t kMaxSections = 4096;

  // For the ELF file that begins at `start`. All offsets in the result count from the start of
  // `file`. INVALID_ARGUMENT if there is none.
  static absl::StatusOr<ElfHeaders> Read(const TargetFile& file, uint64_t start,
                                         const std::string& path, size_t max_sections);

  Elf64_Ehdr file{};
  std::vector<Elf64_Phdr> segments;
  // If the file's own list cannot be used, those that the segments imply.
  std::vector<Section> sections;
  bool are_sections_implied = false;
  bool has_too_many_sections = false;
  // Empty if there is none.
  std::vector<uint8_t> build_id;
  uint64_t build_id_offset = 0;
};

// As many of the bytes as there are.
std::vector<uint8_t> ReadBytes(const TargetFile& file, uint64_t offset, size_t size);

}  // namespace profd
