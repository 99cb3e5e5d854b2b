#pragma once

#include <cstdint>
#include <string>

namespace profd {

// What is no character gives bytes that ValidUtf8 replaces.
inline void AppendUtf8(char32_t code, std::string& text) {
  const int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const uint32_t lead = continuations == 0 ? 0 : 0xff80 >> continuations;
  text += static_cast<char>(lead | code >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (code >> 6 * i & 63));
}

}  // namespace profd
