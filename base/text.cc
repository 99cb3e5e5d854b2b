#include "base/text.h"

#include <array>
#include <bit>
#include <cstdint>

namespace profd {
namespace {

struct Character {
  char32_t value = 0;
  // 0 if the text does not start with a valid character.
  size_t size = 0;
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > text.size()) return {};
  char32_t value = lead & (0x7f >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    value = value << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLowestOfSize = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < kLowestOfSize[size] || value > 0x10ffff || surrogate) return {};
  return {value, size};
}

bool SteersLayout(char32_t value) {
  return value < 0x20 || (value >= 0x7f && value <= 0x9f) || (value >= 0x2028 && value <= 0x202e) ||
         (value >= 0x2066 && value <= 0x2069);
}

std::string Clean(std::string_view text, bool keep_controls) {
  // Nearly every name is printable ASCII, which a loop without a branch tells quickly.
  uint8_t unusual = 0;
  for (const char byte : text) unusual |= static_cast<uint8_t>(byte - ' ') > '~' - ' ' ? 1 : 0;
  if (unusual == 0) return std::string(text);
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.size == 0) {
      clean += "\uFFFD";
    } else if (!keep_controls && SteersLayout(character.value)) {
      clean += '_';
    } else if (character.size == 1) {
      clean += text[0];
    } else {
      clean += text.substr(0, character.size);
    }
    text.remove_prefix(character.size == 0 ? 1 : character.size);
  }
  return clean;
}

}  // namespace

std::string ValidUtf8(std::string_view text) { return Clean(text, /*keep_controls=*/true); }

std::string Printable(std::string_view text) { return Clean(text, /*keep_controls=*/false); }

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace profd
