#pragma once

#include <string_view>
#include <vector>

namespace profd {

// A character, or one of these.
enum Key : int {
  kEnterKey = '\n',
  kEscapeKey = 0x1b,
  kUpKey = 0x100,
  kDownKey,
  kLeftKey,
  kRightKey,
  kHomeKey,
  kEndKey,
  kPageUpKey,
  kPageDownKey,
};

// The keys in one read from a terminal. An escape sequence that it does not know is dropped whole,
// so that its letters do not act as keys.
std::vector<Key> ParseKeys(std::string_view bytes);

}  // namespace profd
