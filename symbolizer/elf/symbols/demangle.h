#pragma once

#include <string>
#include <string_view>

namespace profd {

// The source-level name of a C++ or Rust symbol, without Rust's hash. Anything else comes back as
// it is. Time, stack and the result's size are bounded: a very long name ends in "...", and one
// that is too complex to expand stays mangled.
std::string Demangle(std::string_view symbol);

// Cuts a name down to the length that Demangle allows.
std::string Abridged(std::string_view name);

struct SymbolParts {
  std::string_view function;
  // What the compiler added to tell a part or a specialized copy from the original: ".isra.0.cold".
  std::string_view clone_suffix;
};

SymbolParts SplitCloneSuffix(std::string_view symbol);

}  // namespace profd
