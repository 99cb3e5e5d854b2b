#include "runtimes/dart/user_tag.h"

#include <algorithm>

#include "runtimes/utf8.h"

namespace profd::dart {
namespace {

constexpr uint64_t kDefaultId = 0x4096;

}  // namespace

std::optional<std::string> UserTagOf(const DartThreadWords& words) {
  if (words.user_tag_id == 0) return "";
  // The collector's and the compiler's threads have this id without an object.
  if (words.user_tag_id == kDefaultId && !HasUserTagObject(words)) return "";
  const uint64_t width = words.bytes_per_character;
  if (!HasUserTagObject(words) || (width != 1 && width != 2)) return std::nullopt;
  const uint64_t count = std::min<uint64_t>(words.label_length, kDartLabelBytes / width);
  const auto unit_at = [&](uint64_t i) -> char32_t {
    return width == 1 ? words.label[i] : words.label[2 * i] | words.label[2 * i + 1] << 8;
  };
  std::string label;
  for (uint64_t i = 0; i < count; ++i) {
    char32_t code = unit_at(i);
    if (code >> 10 == 0xd800 >> 10 && i + 1 < count && unit_at(i + 1) >> 10 == 0xdc00 >> 10) {
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(++i) & 0x3ff));
    }
    AppendUtf8(code, label);
  }
  return count < words.label_length ? label + "..." : label;
}

}  // namespace profd::dart
