#pragma once

#include <cstdint>
#include <optional>

#include "symbolizer/unwind/frame.h"

namespace profd {

struct Evaluation {
  // Empty on failure.
  std::optional<uint64_t> value;
  // True if it failed for want of memory outside the copy of the stack.
  bool left_the_copy = false;
};

// Runs an untrusted DWARF expression, in bounded time and space. Its stack starts with `cfa`, if
// there is one, and ends with the result on top.
Evaluation Evaluate(Bytes expression, const Frame& frame, std::optional<uint64_t> cfa);

}  // namespace profd
