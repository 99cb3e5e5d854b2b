#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/dwarf/reader/dwarf_image.h"

namespace profd {

// The header of one unit's line table, of DWARF 2 to 5. Its views point into the image.
struct LineHeader {
  // A directory or a file.
  struct Entry {
    std::string_view name;
    uint64_t directory = 0;
  };

  // Empty if it is corrupt.
  static std::optional<LineHeader> Read(DwarfImage& image, uint64_t offset,
                                        std::string_view compilation_directory);

  // Normalized. Empty if there is no such file, or its path is absurdly long.
  std::string PathOf(uint64_t file_index) const;

  uint8_t min_instruction_length = 1;
  int8_t line_base = 0;
  // Never 0.
  uint8_t line_range = 1;
  // For each standard opcode, from 1 up.
  Bytes operand_counts;
  // The first is the compilation directory, which the others may be relative to.
  std::vector<Entry> directories;
  // Indexed as the table and the DIEs do it.
  std::vector<Entry> files;
  // As offsets in .debug_line.
  AddressRange program;
};

}  // namespace profd
