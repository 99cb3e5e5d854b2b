#pragma once

#include <cstdio>
#include <exception>
#include <functional>

namespace profd::testing {

// For a benchmark's main: 0 if it met its targets, and 1 if it missed one or threw. Its lines are
// shown as they come, also through a pipe.
inline int ExitStatusOf(const std::function<bool()>& benchmark) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    return benchmark() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace profd::testing
