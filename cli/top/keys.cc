#include "cli/top/keys.h"

#include <algorithm>
#include <array>
#include <utility>

namespace profd {
namespace {

// What follows ESC [ or ESC O.
constexpr auto kSequences = std::to_array<std::pair<std::string_view, Key>>({
    {"A", kUpKey},
    {"B", kDownKey},
    {"C", kRightKey},
    {"D", kLeftKey},
    {"H", kHomeKey},
    {"1~", kHomeKey},
    {"F", kEndKey},
    {"4~", kEndKey},
    {"5~", kPageUpKey},
    {"6~", kPageDownKey},
});

}  // namespace

std::vector<Key> ParseKeys(std::string_view bytes) {
  std::vector<Key> keys;
  while (!bytes.empty()) {
    if (!bytes.starts_with("\x1b[") && !bytes.starts_with("\x1bO")) {
      keys.push_back(bytes[0] == '\r' ? kEnterKey : Key{static_cast<unsigned char>(bytes[0])});
      bytes.remove_prefix(1);
      continue;
    }
    bytes.remove_prefix(2);
    const auto* last = std::ranges::find_if(bytes, [](char byte) { return byte >= '@'; });
    const std::string_view sequence = bytes.substr(0, last - bytes.begin() + 1);
    for (const auto& [known, key] : kSequences) {
      if (known == sequence) keys.push_back(key);
    }
    bytes.remove_prefix(sequence.size());
  }
  return keys;
}

}  // namespace profd
