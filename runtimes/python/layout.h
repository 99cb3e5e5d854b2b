#pragma once

#include <string>

#include "base/byte_reader.h"
#include "base/status.h"
#include "runtimes/python/probe.h"

namespace profd::python {

// One build of CPython 3.
struct Build {
  int minor = 0;
  bool is_free_threaded = false;
  PythonLayout layout{};

  // "Python 3.14t".
  std::string Name() const;
};

// How much of `_PyRuntime` BuildOf needs.
inline constexpr size_t kDebugOffsetsBytes = 1024;

// From 3.13, `_PyRuntime` starts with the interpreter's own description of its layout. The error is
// a clause.
absl::StatusOr<Build> BuildOf(int minor, Bytes runtime_start);

}  // namespace profd::python
