#pragma once

#include <cstdint>
#include <span>

#include "base/address.h"

namespace profd {

// Reads a target's memory as it is now, which is later than any sample.
class MemoryReader {
 public:
  virtual ~MemoryReader() = default;

  // Fills `out` as far as the memory is readable, and returns how far that was.
  virtual size_t Read(VirtualAddress address, std::span<uint8_t> out) const = 0;
};

}  // namespace profd
