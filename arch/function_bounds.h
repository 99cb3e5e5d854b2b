#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_reader.h"

// What the instructions say of where functions lie, for code that no size or unwind entry bounds.
namespace profd {

// How much of `code` surely belongs to the function that it starts with. That ends at the first
// return, jump or call that no branch of the function leads past.
size_t CertainFunctionLength(Bytes code);

// The offsets at which functions seem to start, ascending from 0. It errs towards too many: each
// case of a jump table may seem to be a function.
std::vector<uint32_t> LikelyFunctionStarts(Bytes code);

}  // namespace profd
