#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "symbolizer/elf/dwarf/inline_tree.h"
#include "symbolizer/elf/dwarf/reader/line_rows.h"
#include "symbolizer/elf/dwarf/unit_outline.h"

namespace profd {

// Builds each index of each unit when it is first asked for, keeps it, and reports those that are
// corrupt. A unit is named by any of its DIEs.
class UnitCache {
 public:
  // Both must outlive the cache.
  UnitCache(DieReader& reader, Problems& problems) : reader_(reader), problems_(problems) {}

  const UnitOutline& OutlineOf(const Dwarf_Die& die);
  // Null if it is corrupt.
  const InlineTree* InlinesOf(const Dwarf_Die& function);
  // Null if the unit's line table does not cover the address.
  const LineRows::Row* RowAt(const Dwarf_Die& die, uint64_t address);
  // Empty if the unit has no such file.
  const std::string& PathOf(const Dwarf_Die& die, uint64_t file_index);

  void ReportCorrupt(const Dwarf_Die& die, const char* section);

 private:
  struct Lines {
    std::optional<LineHeader> header;
    bool has_read_rows = false;
    std::optional<LineRows> rows;
    std::unordered_map<uint64_t, std::string> paths;
  };

  Lines& LinesOf(const Dwarf_Die& die);

  DieReader& reader_;
  Problems& problems_;
  std::unordered_map<Dwarf_CU*, UnitOutline> outlines_;
  std::unordered_map<Dwarf_CU*, Lines> lines_;
  std::unordered_map<void*, std::optional<InlineTree>> inlines_;
};

}  // namespace profd
