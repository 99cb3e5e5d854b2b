#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace profd {

// Up to `limit` distinct candidates that someone who typed `wanted` may have meant, best first:
// those that hold it, and those that hold it but for a few typing errors. Case is ignored.
std::vector<std::string> NearMatches(std::string_view wanted,
                                     const std::vector<std::string>& candidates, size_t limit);

// "a, b or c", where `last_separator` is " or ".
std::string Listed(const std::vector<std::string>& items, const char* last_separator);

// A printable name of bounded length in quotes, for an error message.
std::string Quoted(std::string_view name);

// "Did you mean 'a' or 'b'?", or else some of the candidates: "There are 'x', 'y' and 3 more".
std::string Suggestion(std::string_view wanted, const std::vector<std::string>& candidates);

}  // namespace profd
