#pragma once

#include <optional>

#include "base/byte_reader.h"

namespace profd {

enum class UnitPart { kFirstDie, kAllDies };

// How many entries of .debug_abbrev libdw will parse and keep to read that part of a unit. It does
// so anew for each unit, even if all share one table. Empty if an entry is longer than a compiler
// would write it, which would slow down each step over a DIE.
std::optional<uint64_t> CountAbbreviations(Bytes unit, UnitPart part, Bytes debug_abbrev);

// Consumes the length that starts a unit or a line table. Sets `is_64_bit` to the format it shows.
uint64_t ReadInitialLength(ByteReader& reader, bool& is_64_bit);

inline uint64_t ReadOffset(ByteReader& reader, bool is_64_bit) {
  return is_64_bit ? reader.Read<uint64_t>() : reader.Read<uint32_t>();
}

}  // namespace profd
