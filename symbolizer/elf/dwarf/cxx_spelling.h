#pragma once

#include <string>

#include "symbolizer/elf/dwarf/declaration.h"
#include "symbolizer/elf/dwarf/unit_cache.h"

namespace profd {

// The qualified name and parameter list of a C++ function, as the demangler would write them. GCC
// gives no linkage name to a function that is local to its unit. Template arguments stay as the
// compiler wrote them, and a parameter list that cannot be told is left out. Empty if a part cannot
// be read.
std::string SpellCxxFunction(DieReader& reader, UnitCache& units, const Declaration& function);

}  // namespace profd
