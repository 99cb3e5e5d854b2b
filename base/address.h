#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace profd {

// An address in a target's memory.
using VirtualAddress = uint64_t;

// An address as an ELF file's own tables give it, before the file is mapped anywhere.
struct FileAddress {
  uint64_t value = 0;
  auto operator<=>(const FileAddress&) const = default;
};

// The half-open range [start, end).
struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - start; }
  bool empty() const { return end <= start; }
  bool Contains(uint64_t address) const { return start <= address && address < end; }
  bool Overlaps(AddressRange other) const { return start < other.end && other.start < end; }
  auto operator<=>(const AddressRange&) const = default;
};

inline AddressRange Intersection(AddressRange a, AddressRange b) {
  return {std::max(a.start, b.start), std::min(a.end, b.end)};
}

}  // namespace profd
