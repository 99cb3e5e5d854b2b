#pragma once

#include <memory>
#include <optional>
#include <string>

#include "symbolizer/elf/object_file.h"

namespace profd {

struct GoFunction {
  // In the file's own addresses.
  AddressRange range;
  std::string name;
  // The runtime's own walks end at it.
  bool is_top_frame = false;
  // It sets the stack pointer in a way that the table does not describe.
  bool moves_stack = false;
  uint32_t frame_sizes = 0;
};

// The table from which a Go program walks its own stacks, .gopclntab, as Go 1.18 and later write
// it. Stripping leaves it in place. It is read from the file at each call. Thread-safe.
class GoFunctions {
 public:
  // Empty if the file has no such table.
  static std::optional<GoFunctions> Open(std::shared_ptr<const ObjectFile> file);

  std::optional<GoFunction> At(FileAddress address) const;
  // The bytes between the stack pointer and the return address, at an instruction of the function.
  std::optional<int32_t> FrameSizeAt(const GoFunction& function, FileAddress address) const;

 private:
  struct Header {
    uint32_t magic;
    uint8_t padding[2];
    uint8_t instruction_unit;
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text_start;
    // Offsets in the section.
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t value_tables;
    uint64_t functions;
  };

  // Zero outside the section.
  template <typename T>
  T Read(uint64_t offset) const;

  std::shared_ptr<const ObjectFile> file_;
  const Section* section_ = nullptr;
  Header header_{};
};

}  // namespace profd
