#pragma once

#include <libelf.h>

#include <vector>

#include "symbolizer/elf/section.h"

namespace profd {

// For a file whose section headers have been removed: its code, .eh_frame, .dynsym and .dynstr, as
// far as the program headers tell. The first is the null section.
std::vector<Section> SectionsFromSegments(Elf* elf);

}  // namespace profd
