#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "runtimes/go/table_finder.h"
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
  GoFunctions(std::shared_ptr<const ObjectFile> file, GoTable table)
      : file_(std::move(file)), section_(std::move(table.section)), header_(table.header) {}

  std::shared_ptr<const ObjectFile> file_;
  Section section_;
  GoTableHeader header_;
};

}  // namespace profd
