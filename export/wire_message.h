#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace profd {

// Writes a protobuf message field by field, for a schema that is not ours to compile.
class WireMessage {
 public:
  // 0 is every number's default, and is left out.
  WireMessage& Number(uint32_t field, uint64_t value) {
    if (value == 0) return *this;
    Varint(field << 3);
    Varint(value);
    return *this;
  }

  WireMessage& Bytes(uint32_t field, std::string_view value) {
    Varint(field << 3 | 2);
    Varint(value.size());
    bytes_ += value;
    return *this;
  }

  WireMessage& Message(uint32_t field, const WireMessage& value) {
    return Bytes(field, value.bytes_);
  }

  WireMessage& Numbers(uint32_t field, std::span<const uint64_t> values) {
    WireMessage packed;
    for (const uint64_t value : values) packed.Varint(value);
    return Message(field, packed);
  }

  // Adds the fields of another message of the same type.
  WireMessage& Merge(const WireMessage& other) {
    bytes_ += other.bytes_;
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace profd
