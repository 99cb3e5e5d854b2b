#pragma once

#include <cstdint>

#include "base/byte_reader.h"

namespace profd {

// DWARF's variable-length integers. Bits beyond the 64th are dropped.
template <typename T>
T ReadLeb128(ByteReader& reader) {
  uint64_t value = 0;
  uint64_t shift = 0;
  uint8_t byte = 0;
  do {
    byte = reader.Read<uint8_t>();
    if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
  } while ((byte & 0x80) != 0);
  if (std::is_signed_v<T> && shift < 64 && (byte & 0x40) != 0) value |= UINT64_MAX << shift;
  return static_cast<T>(value);
}

inline uint64_t ReadUleb128(ByteReader& reader) { return ReadLeb128<uint64_t>(reader); }
inline int64_t ReadSleb128(ByteReader& reader) { return ReadLeb128<int64_t>(reader); }

}  // namespace profd
