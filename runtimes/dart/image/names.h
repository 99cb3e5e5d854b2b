#pragma once

#include <string>
#include <string_view>

// Dart's names, the same for JIT and compiled code: "main", "Cart.add", "Cart.total=",
// "new Cart.empty", "main.<anonymous closure>", "stub AllocateArray".
namespace profd::dart {

struct CodeName {
  std::string function;
  // Such as "dart:core". Empty for the many libraries that have no name.
  std::string library;
  bool is_optimized = false;
  bool is_stub = false;
};

// From a perf map or a jitdump, which join library, class and function with underscores.
CodeName ReadJitName(std::string_view published);

// From a snapshot's symbols or debug information.
CodeName ReadSnapshotName(std::string_view symbol);

// The path of a "file:" URI. Any other stays as it is.
std::string PathOfUri(std::string_view uri);

// The entry that a function of the VM implements, as Dart's own profiler names it.
struct Entry {
  bool is_native = false;
  // Empty if it implements none. It points into the argument.
  std::string_view name;
};
Entry EntryOf(std::string_view vm_function);

}  // namespace profd::dart
