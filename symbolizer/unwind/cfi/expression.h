#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "symbolizer/unwind/frame.h"

namespace profd {

// One operation of a DWARF expression.
struct Operation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
  // Its byte offset in the expression, from 1. A branch names that.
  uint64_t position = 0;
};
using Expression = std::vector<Operation>;

// Untrusted bytes that are cut short give an operation that fails.
Expression ParseExpression(Bytes bytes);

struct Evaluation {
  // Empty on failure.
  std::optional<uint64_t> value;
  // True if it failed for want of memory outside the copy of the stack.
  bool left_the_copy = false;
};

// Runs an untrusted expression, in bounded time and space. The result is the top of its stack.
Evaluation Evaluate(std::span<const Operation> expression, const Frame& frame,
                    std::optional<uint64_t> cfa);

}  // namespace profd
