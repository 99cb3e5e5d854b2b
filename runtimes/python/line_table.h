#pragma once

#include "base/byte_reader.h"

namespace profd::python {

// The line of the instruction that lies `offset` bytes into a code object's bytecode, by the line
// table of Python 3.`minor`. 0 if it has none, or if it may lie beyond a table that `is_cut`.
uint32_t LineAt(int minor, Bytes table, uint32_t first_line, uint32_t offset, bool is_cut = false);

}  // namespace profd::python
