#pragma once

#include <cstdlib>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"

// Several parsers can share one fuzzer. The first byte of its input then chooses among them.
namespace profd::testing {

// The two functions of fuzzer.h, for one parser.
struct Part {
  std::vector<std::string> (*seeds)();
  bool (*fuzz)(std::string_view input);
};

// Each is defined in the file of its name.
Part DartPart();
Part HeapPart();
Part JvmPart();
Part NamesPart();
Part PerfMapPart();
Part SdkPart();

inline std::vector<std::string> SeedsOf(std::span<const Part> parts) {
  std::vector<std::string> seeds;
  for (size_t index = 0; index < parts.size(); ++index) {
    for (const std::string& seed : parts[index].seeds()) {
      seeds.push_back(static_cast<char>(index) + seed);
    }
  }
  return seeds;
}

inline bool FuzzOneOf(std::span<const Part> parts, std::string_view input) {
  return !input.empty() &&
         parts[static_cast<uint8_t>(input[0]) % parts.size()].fuzz(input.substr(1));
}

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// An input may be a list of pieces, each ended by this. Unlike a length, it lets a piece grow.
inline constexpr std::string_view kEndOfPiece = "\xf5|\xf6\n";

inline std::string Pieces(std::initializer_list<std::string_view> pieces) {
  std::string input;
  for (const std::string_view piece : pieces) input.append(piece).append(kEndOfPiece);
  return input;
}

inline std::string_view TakePiece(std::string_view& input) {
  const std::string_view piece = input.substr(0, input.find(kEndOfPiece));
  input.remove_prefix(std::min(input.size(), piece.size() + kEndOfPiece.size()));
  return piece;
}

inline void Require(bool guarantee) {
  if (!guarantee) abort();
}

// Has the sanitizers check that all of it may be read.
template <typename T>
void Touch(std::span<const T> values) {
  [[maybe_unused]] volatile T last{};
  for (const T& value : values) last = value;
}

}  // namespace profd::testing
