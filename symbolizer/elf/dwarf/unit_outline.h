#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/dwarf/reader/die_reader.h"
#include "symbolizer/elf/parsing/range_map.h"

namespace profd {

// What one pass over a unit learns without looking inside inlined calls, which are most of it:
// where each function's code is, and what is declared within what.
class UnitOutline {
 public:
  struct Function {
    Dwarf_Die die;
    uint64_t entry = 0;
  };

  UnitOutline(DieReader& reader, Dwarf_Die unit);

  // Null if no function's code holds the address.
  const Function* FunctionAt(uint64_t address) const;
  // The namespace, type or function that a DIE of this unit is declared in. Empty at the top.
  std::optional<Dwarf_Die> ScopeOf(const Dwarf_Die& die) const;

  // Those that have code.
  const std::vector<Function>& functions() const { return functions_; }
  // False for -g1 and the like, which give every function an empty list.
  bool describes_parameters() const { return describes_parameters_; }
  // If so, the outline holds what came before the damage.
  bool is_corrupt() const { return is_corrupt_; }

 private:
  static constexpr uint32_t kTop = UINT32_MAX;
  struct Scope {
    void* start = nullptr;
    // Null if it reaches to the end of the unit.
    void* end = nullptr;
    uint32_t parent = kTop;
  };

  void AddFunction(DieReader& reader, Dwarf_Die& die, std::vector<RangeMap<uint32_t>::Entry>& code);

  Dwarf_CU* unit_;
  std::vector<Function> functions_;
  RangeMap<uint32_t> function_indexes_;
  // In the unit's order.
  std::vector<Scope> scopes_;
  bool describes_parameters_ = false;
  bool is_corrupt_ = false;
};

}  // namespace profd
