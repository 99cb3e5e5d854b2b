#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace profd {

// The columns that printable UTF-8 takes in a terminal.
size_t DisplayWidth(std::string_view text);

// Printable text cut to `width` columns, with an ellipsis for what is missing.
std::string KeepStart(std::string_view text, size_t width);

// A printable form of a function's name in at most `width` columns. It gives up the least telling
// parts first: nested template arguments, the return type, parameters, then the outer scopes.
std::string ShortName(std::string_view name, size_t width);

// The functions in "[Folded] f | g". Empty for any other name.
std::vector<std::string_view> FoldedFunctions(std::string_view name);

// The demangler writes one before the name of a function template.
std::string_view WithoutReturnType(std::string_view name);

// What a programmer calls the function: "int ns::Map<int>::find(int) const" is "ns::Map::find".
std::string BareName(std::string_view name);

}  // namespace profd
