#pragma once

#include <string>
#include <string_view>

namespace profd {

// Replaces each byte that is not part of valid UTF-8 with U+FFFD. Protobuf and JSON need this of
// every name that comes from a target.
std::string ValidUtf8(std::string_view text);

// Valid UTF-8 that cannot steer a terminal or break a line: control characters, line separators
// and marks that reorder text become '_'.
std::string Printable(std::string_view text);

// What follows the last '/'.
std::string_view BaseName(std::string_view path);

}  // namespace profd
