#pragma once

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/problems.h"
#include "symbolizer/elf/range_map.h"

namespace profd {

// The code range of each FDE in .eh_frame. These survive stripping, and nearly always are the
// bounds of one function.
RangeSet ReadUnwindRanges(const ObjectFile& file, Problems& problems);

}  // namespace profd
