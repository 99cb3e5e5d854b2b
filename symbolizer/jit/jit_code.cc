#include "symbolizer/jit/jit_code.h"

#include <algorithm>

namespace profd {

const JitDetails::Line* JitDetails::LineAt(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(lines, offset, {}, &Line::offset);
  return after == lines.begin() ? nullptr : &*std::prev(after);
}

}  // namespace profd
