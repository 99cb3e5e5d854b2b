#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/dwarf/reader/die_reader.h"
#include "symbolizer/elf/parsing/range_map.h"

namespace profd {

// The calls that were inlined into one function, by address.
class InlineTree {
 public:
  // Empty if it is corrupt: a missing call would put its callee's lines in the wrong function.
  static std::optional<InlineTree> Read(DieReader& reader, Dwarf_Die function);

  // The DIEs of the calls around an address, outermost first.
  std::vector<Dwarf_Die> CallsAt(uint64_t address) const;

 private:
  struct Call {
    void* die = nullptr;
    // The call or the function that it was inlined into.
    void* caller = nullptr;
  };

  Dwarf_Die function_;
  // By depth of inlining. Calls at one depth do not overlap.
  std::vector<RangeMap<Call>> levels_;
};

}  // namespace profd
