#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "symbolizer/elf/debug_files/debug_file_finder.h"
#include "symbolizer/elf/dwarf/debug_info.h"
#include "symbolizer/elf/symbols/region_finder.h"

namespace profd {

// What has been read from one file and one set of its debug files. Once the DWARF has used up its
// memory or the time, it is dropped and the symbols remain.
class NameTables {
 public:
  // `problems` must outlive it. This and all questions belong inside a Scope of the budgets' time.
  NameTables(std::shared_ptr<const ObjectFile> file, DebugFiles files, ParseBudget symbol_budget,
             ParseBudget dwarf_budget, Problems& problems);

  std::optional<NativeRegion> RegionAt(uint64_t address);
  std::vector<SourceFrame> FramesAt(uint64_t address);

  bool holds_dwarf() const { return debug_info_ != nullptr; }
  // Whether anything was left out for want of memory.
  bool ran_out_of_memory() const {
    return symbol_budget_.has_refused() || dwarf_budget_.has_refused();
  }
  // An estimate.
  uint64_t bytes() const {
    return symbol_budget_.bytes() + (debug_info_ ? dwarf_budget_.bytes() : 0);
  }

 private:
  StrippedSymbols FindStrippedSymbols();
  std::string_view SymbolAt(uint64_t address);
  void ReportLimit(const ParseBudget& budget, const char* what, const char* effect);

  const std::shared_ptr<const ObjectFile> file_;
  const DebugFiles files_;
  Problems& problems_;
  ParseBudget symbol_budget_;
  ParseBudget dwarf_budget_;
  RegionFinder regions_{file_, FindStrippedSymbols(), symbol_budget_, problems_};
  bool has_opened_dwarf_ = false;
  std::unique_ptr<DebugInfo> debug_info_;
};

}  // namespace profd
