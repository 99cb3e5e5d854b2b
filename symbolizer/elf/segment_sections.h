#pragma once

#include <span>
#include <vector>

#include "base/io/target_file.h"
#include "symbolizer/elf/section.h"

namespace profd {

// For a file whose section headers have been removed: its code, notes, .eh_frame, .dynsym and
// .dynstr, as far as the program headers tell. The first is the null section.
std::vector<Section> SectionsFromSegments(const TargetFile& file,
                                          std::span<const Elf64_Phdr> segments);

}  // namespace profd
