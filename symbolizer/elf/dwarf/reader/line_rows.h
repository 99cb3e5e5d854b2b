#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/dwarf/reader/line_header.h"
#include "symbolizer/elf/parsing/range_map.h"

namespace profd {

// One unit's map from addresses to lines.
//
// libdw's own sorts the rows of all sequences together, so those of a function that the linker
// discarded, left at address 0, get mixed into real code. It also keeps several times the memory.
class LineRows {
 public:
  struct Row {
    // From the start of its sequence.
    uint32_t offset = 0;
    uint32_t file = 0;
    uint32_t line = 0;
  };

  // Keeps the sequences that start in `code`. Empty if the program is corrupt.
  static std::optional<LineRows> Read(DwarfImage& image, const LineHeader& header,
                                      AddressRange code);

  // Null if no sequence holds the address.
  const Row* Find(uint64_t address) const;

 private:
  class Machine;
  struct Sequence {
    uint64_t start = 0;
    size_t first_row = 0;
    size_t end_row = 0;
  };

  std::vector<Row> rows_;
  RangeMap<Sequence> sequences_;
};

}  // namespace profd
