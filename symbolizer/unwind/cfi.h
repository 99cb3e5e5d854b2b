#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/unwind/general_rule.h"
#include "symbolizer/unwind/rule.h"

struct Dwarf;
struct Dwarf_Frame_s;  // NOLINT(readability-identifier-naming)
struct Dwarf_CFI_s;    // NOLINT(readability-identifier-naming)

namespace profd {

// Decodes rows of a file's call frame information through libdw, at about 2 us each.
class Cfi {
 public:
  explicit Cfi(const ObjectFile& file);
  // For the contents of an .eh_frame section that lies at `address`, without a file.
  Cfi(Bytes eh_frame, FileAddress address);
  Cfi(const Cfi&) = delete;
  Cfi& operator=(const Cfi&) = delete;
  ~Cfi();

  // A rule of kind kNone if no entry covers the address.
  std::variant<Rule, GeneralRule> RowAt(FileAddress address);

  // For code that finds its frame through the frame pointer: the address just after the prologue
  // has set that.
  std::optional<FileAddress> WhereFramePointerIsSet(FileAddress address);

 private:
  // Null if no entry covers the address. The caller frees it.
  Dwarf_Frame_s* Decode(FileAddress address);
  // Few files have .debug_frame, and libdw reads all their debug sections to reach it.
  Dwarf_CFI_s* DebugFrame();

  // What `elf_` reads, if it has no file.
  std::vector<char> image_;
  ScopedElf elf_;
  Dwarf_CFI_s* eh_frame_ = nullptr;
  bool looked_for_debug_frame_ = false;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace profd
