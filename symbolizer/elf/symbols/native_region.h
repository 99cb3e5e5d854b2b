#pragma once

#include <string>

#include "base/address.h"

namespace profd {

// One function's machine code in an ELF file.
struct NativeRegion {
  // In the file's own addresses.
  AddressRange range;
  // Demangled. "f@plt" for a linkage stub, "[Folded] f | g" for code that several functions share,
  // and "libx.so+0xSTART" where there is no symbol.
  std::string name;
  bool is_stub = false;
  // False where the name is made from the address.
  bool has_symbol = true;
  // A part or a specialized copy of a function has that function's name, and here what tells it
  // apart: ".cold", ".isra.0".
  std::string clone_suffix;
};

}  // namespace profd
