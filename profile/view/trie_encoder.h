#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <string>

#include "proto/profile.pb.h"

namespace profd {

// Writes a trie's columns in protobuf's wire format, as a series of Trie messages that merge into
// the whole. Filling the message's fields, measuring and serializing them takes three times as
// long.
class TrieEncoder {
 public:
  using Sink = absl::FunctionRef<void(std::string piece)>;

  explicit TrieEncoder(Sink sink) : sink_(sink) {}

  // `field` is the number of one of the message's columns.
  void Add(int field, uint64_t value) {
    size_t& size = sizes_[field - 1];
    size += WriteVarint(value, &(*columns_)[field - 1][size]);
    if (size >= kColumnBytes) Flush();
  }

  // The same value in `times` rows.
  void AddRun(int field, uint64_t value, size_t times) {
    std::array<char, kLongestVarint> bytes{};
    const size_t length = WriteVarint(value, bytes.data());
    char* const column = (*columns_)[field - 1].data();
    while (times > 0) {
      size_t size = sizes_[field - 1];
      for (; times > 0 && size < kColumnBytes; --times, size += length) {
        std::memcpy(column + size, bytes.data(), bytes.size());
      }
      sizes_[field - 1] = size;
      if (size >= kColumnBytes) Flush();
    }
  }

  // A parser joins the pieces column by column, so each column may be cut anywhere.
  void Flush() {
    constexpr uint64_t kLengthDelimited = 2;
    size_t max_bytes = 0;
    for (const size_t size : sizes_) max_bytes += size + 2 * kLongestVarint;
    std::string piece;
    piece.reserve(max_bytes);
    for (size_t i = 0; i < kColumns; ++i) {
      if (sizes_[i] == 0) continue;
      std::array<char, 2 * kLongestVarint> header{};
      size_t header_size = WriteVarint((i + 1) << 3 | kLengthDelimited, header.data());
      header_size += WriteVarint(sizes_[i], &header[header_size]);
      piece.append(header.data(), header_size).append((*columns_)[i].data(), sizes_[i]);
    }
    sizes_ = {};
    sink_(std::move(piece));
  }

 private:
  static constexpr size_t kColumns = v1::Trie::kExclusiveWeightFieldNumber;
  // All of them fit the cache, and a part of a stream.
  static constexpr size_t kColumnBytes = 24 * 1024;
  static constexpr size_t kLongestVarint = 10;
  using Columns = std::array<std::array<char, kColumnBytes + kLongestVarint>, kColumns>;

  // Returns the length, and may write past that. A loop's length could not be predicted.
  static size_t WriteVarint(uint64_t value, char* out) {
    static_assert(std::endian::native == std::endian::little);
    if (value >> 28 != 0) {
      auto* start = reinterpret_cast<uint8_t*>(out);
      return google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, start) - start;
    }
    const size_t continued = (value >> 7 != 0) + (value >> 14 != 0) + (value >> 21 != 0);
    const uint32_t bytes = (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000) |
                           (value << 3 & 0x7f000000) | 0x808080 >> (24 - 8 * continued);
    std::memcpy(out, &bytes, sizeof(bytes));
    return continued + 1;
  }

  Sink sink_;
  std::array<size_t, kColumns> sizes_{};
  const std::unique_ptr<Columns> columns_ = std::make_unique_for_overwrite<Columns>();
};

}  // namespace profd
