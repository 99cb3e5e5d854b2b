#pragma once

#include <optional>

#include "symbolizer/elf/object_file.h"

namespace profd {

// The start of Go's table of functions, as Go 1.18 and later write it.
struct GoTableHeader {
  static constexpr uint32_t kMagicSince118 = 0xfffffff0;
  static constexpr uint32_t kMagicSince120 = 0xfffffff1;

  uint32_t magic;
  uint8_t padding[2];
  uint8_t instruction_unit;
  uint8_t pointer_size;
  uint64_t function_count;
  uint64_t file_count;
  // The address that the functions' offsets count from.
  uint64_t text_start;
  // Offsets from this header.
  uint64_t names;
  uint64_t units;
  uint64_t files;
  uint64_t value_tables;
  uint64_t functions;
};

struct GoTable {
  // From the header to the end of the section that holds it.
  Section section;
  // With its `text_start` filled in.
  GoTableHeader header;
};

// Finds the table however the file was linked or stripped. Empty if it holds no Go code.
std::optional<GoTable> FindGoTable(const ObjectFile& file);

}  // namespace profd
