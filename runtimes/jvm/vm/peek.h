#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/memory_reader.h"

// Reads of a JVM's memory. What cannot be read is zero or empty.
namespace profd::jvm {

// A member of one of the JVM's classes.
struct Field {
  uint32_t offset = 0;
  // 0 if this version has no such member.
  uint8_t size = 0;
  bool is_signed = false;

  bool exists() const { return size != 0; }
};

template <typename T = uint64_t>
T Peek(const MemoryReader& memory, VirtualAddress address) {
  T value{};
  const size_t size = memory.Read(address, {reinterpret_cast<uint8_t*>(&value), sizeof(value)});
  return size == sizeof(value) ? value : T{};
}

// A negative number wraps around, so it can be added to an address.
inline uint64_t Peek(const MemoryReader& memory, VirtualAddress object, Field field) {
  const VirtualAddress address = object + field.offset;
  switch (field.size) {
    case 1:
      return Peek<uint8_t>(memory, address);
    case 2:
      return field.is_signed ? Peek<int16_t>(memory, address) : Peek<uint16_t>(memory, address);
    case 4:
      if (field.is_signed) return Peek<int32_t>(memory, address);
      return Peek<uint32_t>(memory, address);
    case 8:
      return Peek(memory, address);
    default:
      return 0;
  }
}

// As many of them as can be read.
inline std::vector<uint8_t> PeekBytes(const MemoryReader& memory, VirtualAddress address,
                                      size_t size) {
  std::vector<uint8_t> bytes(size);
  bytes.resize(memory.Read(address, bytes));
  return bytes;
}

// One of the JVM's own short C strings.
inline std::string PeekString(const MemoryReader& memory, VirtualAddress address) {
  std::array<uint8_t, 128> bytes{};
  const auto end = bytes.begin() + (address != 0 ? memory.Read(address, bytes) : 0);
  return {bytes.begin(), std::find(bytes.begin(), end, 0)};
}

}  // namespace profd::jvm
