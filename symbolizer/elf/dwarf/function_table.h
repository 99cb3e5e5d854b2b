#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "symbolizer/elf/dwarf/declaration.h"
#include "symbolizer/elf/dwarf/unit_cache.h"

namespace profd {

// The demangled name of the symbol that covers an address, or nothing.
using SymbolLookup = std::function<std::string_view(uint64_t address)>;

// Says which function a DIE is a copy of. An inlined copy gets the name of the symbol that an
// out-of-line copy has, so that a profile counts them as one.
class FunctionTable {
 public:
  struct Function {
    // Empty if it cannot be read.
    std::string name;
    std::string_view file;
    uint32_t line = 0;
    // Whether `name` has been looked for.
    bool is_named = false;
  };

  // The references must outlive the table.
  FunctionTable(DieReader& reader, UnitCache& units, const SymbolLookup& symbol_at)
      : reader_(reader), units_(units), symbol_at_(symbol_at) {}

  const Function& OfInlinedCall(const Dwarf_Die& call);
  // `function` has code of its own. Its name is spelled only if `needs_name`.
  const Function& OfDefinition(const Dwarf_Die& function, bool needs_name) {
    return Of(function, function, needs_name);
  }

 private:
  // From the root of each declaration to the entry of its code.
  using Copies = std::unordered_map<void*, uint64_t>;

  const Function& Of(const Dwarf_Die& die, const Dwarf_Die& user, bool needs_name);
  std::string NameOf(const Declaration& declaration, const Dwarf_Die& user);
  std::string_view SymbolOfCopy(const Declaration& declaration, const Dwarf_Die& user);
  Copies FindCopies(const Dwarf_Die& user);

  DieReader& reader_;
  UnitCache& units_;
  const SymbolLookup& symbol_at_;
  std::unordered_map<void*, Function> functions_;
  std::unordered_map<Dwarf_CU*, Copies> copies_;
  const Function unknown_;
};

}  // namespace profd
