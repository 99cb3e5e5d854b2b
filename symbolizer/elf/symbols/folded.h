#pragma once

#include <elf.h>

#include <string>
#include <string_view>
#include <vector>

#include "symbolizer/elf/object_file.h"

// Compilers and linkers fold functions that have the same machine code into one, and nothing then
// says which of them a sample was in. Aliases share an address too, but are one function.
namespace profd {

// "[Folded] a | b", for at least one name. A long list ends in the number of those left out.
std::string FoldedName(std::vector<std::string> names);
bool IsFoldedName(std::string_view name);

// gold drops the symbol of a local function that it folds, and keeps its DWARF.
bool IsLinkedByGold(const ObjectFile& file);
// False for GNU ld, which folds nothing.
bool LinkerCanFold(const ObjectFile& file);

struct FunctionSymbol {
  // Mangled, without a version.
  std::string name;
  uint8_t binding = STB_GLOBAL;
};

// Whether two symbols with the same bounds are names of one function. A file does not record that,
// so it takes evidence in the names, and more of it if the linker may have folded them.
bool AreAliases(const FunctionSymbol& a, const FunctionSymbol& b, bool linker_can_fold);

// Of symbols with the same bounds: one name for each function other than the first symbol's.
std::vector<std::string> OtherFunctions(std::vector<FunctionSymbol> symbols, bool linker_can_fold);

}  // namespace profd
