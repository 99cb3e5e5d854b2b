#pragma once

#include "base/byte_reader.h"

namespace profd::jvm {

// Reads HotSpot's integers of one to five bytes. A read past the end clears ok() for good.
class CompressedStream {
 public:
  // From JDK 20 on, the encoding leaves out the zero byte.
  CompressedStream(Bytes bytes, int version) : reader_(bytes), bias_(version >= 20 ? 1 : 0) {}

  uint8_t ReadByte() { return reader_.Read<uint8_t>(); }

  uint32_t ReadUnsigned() {
    constexpr uint32_t kFirstThatContinues = 192;
    uint32_t sum = 0;
    for (int shift = 0; shift <= 24; shift += 6) {
      const uint32_t byte = ReadByte();
      sum += (byte - bias_) << shift;
      if (byte < kFirstThatContinues) break;
    }
    return sum;
  }

  // A negative number wraps around.
  uint32_t ReadSigned() {
    const uint32_t folded = ReadUnsigned();
    return (folded >> 1) ^ -(folded & 1);
  }

  bool ok() const { return reader_.ok(); }

 private:
  ByteReader reader_;
  uint32_t bias_;
};

}  // namespace profd::jvm
