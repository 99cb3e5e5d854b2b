#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "base/file.h"
#include "base/text.h"

namespace profd {

// One line on stderr, in one write. It may hold names from a target.
inline void Log(std::string_view message) {
  WriteAll(STDERR_FILENO, "profd: " + Printable(message) + "\n").IgnoreError();
}

inline void Log(const absl::Status& error) { Log(ToStd(error.message())); }

}  // namespace profd
