#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "symbolizer/elf/object_file.h"

namespace profd::python {

// The functions of a file that Python code can call, found from its method tables. Those outlive
// stripping, and tell a call into C from the interpreter's plumbing.
class Builtins {
 public:
  explicit Builtins(const ObjectFile& file);

  // The Python name of the function that starts there, or "".
  std::string NameAt(FileAddress function) const;

 private:
  absl::flat_hash_map<uint64_t, std::string> names_;
};

}  // namespace profd::python
