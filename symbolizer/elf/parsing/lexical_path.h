#pragma once

#include <string>
#include <string_view>

namespace profd {

// `path` as seen from `directory`, without "." and with ".." only at the start of a relative
// result. It does not look at the file system, so one file gets one spelling on every machine.
std::string JoinLexically(std::string_view directory, std::string_view path);

}  // namespace profd
