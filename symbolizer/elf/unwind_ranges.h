#pragma once

#include <variant>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/problems.h"
#include "symbolizer/elf/range_map.h"

namespace profd {

using UnwindRanges = RangeMap<std::monostate>;

// The code range of each FDE in .eh_frame. These survive stripping, and nearly always are the
// bounds of one function.
UnwindRanges ReadUnwindRanges(const ObjectFile& file, Problems& problems);

}  // namespace profd
