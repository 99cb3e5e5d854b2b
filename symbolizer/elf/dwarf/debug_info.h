#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolizer/elf/dwarf/function_table.h"
#include "symbolizer/elf/dwarf/source_frame.h"

namespace profd {

// Inlined frames, files and lines from one file's DWARF. Opening it reads the ranges of every
// compilation unit, which unlike .debug_aranges all compilers write. The rest is read on demand.
class DebugInfo {
 public:
  // `supplement` may be null. The last two must outlive the result. Null if nothing can be used.
  static std::unique_ptr<DebugInfo> Open(const std::shared_ptr<const ObjectFile>& file,
                                         const std::shared_ptr<const ObjectFile>& supplement,
                                         SymbolLookup symbol_at, ParseBudget& budget,
                                         Problems& problems);

  // Innermost first. The last has the name of the address's symbol, if there is one. The answer
  // is void unless the budget may still go on afterwards. Code that several functions claim has
  // one frame, with their FoldedName and no line.
  std::vector<SourceFrame> FramesAt(uint64_t address);

 private:
  DebugInfo(DieReader reader, SymbolLookup symbol_at, Problems& problems);

  void IndexUnits();
  bool IsSkeleton(Dwarf_Die unit);
  // Empty unless other functions have the same code.
  const std::string& FoldedNameOf(const Dwarf_Die& unit, const UnitOutline::Function& function);

  DieReader reader_;
  SymbolLookup symbol_at_;
  Problems& problems_;
  UnitCache units_{reader_, problems_};
  FunctionTable functions_{reader_, units_, symbol_at_};
  RangeMap<Dwarf_Die> unit_ranges_;
  // Only where the symbols may not show what was folded: the units, by the starts of their ranges.
  std::unordered_multimap<uint64_t, Dwarf_Die> claims_;
  // By entry.
  std::unordered_map<uint64_t, std::string> folded_names_;
};

}  // namespace profd
