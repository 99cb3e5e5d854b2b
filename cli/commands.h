#pragma once

#include <unistd.h>

#include <string>
#include <vector>

namespace profd {

struct Streams {
  // Results.
  int out = STDOUT_FILENO;
  // Everything else.
  int err = STDERR_FILENO;
};

// Runs one command line, without the program's name. Returns the exit status: 0 done, 1 failed,
// 2 wrong usage.
int RunProfctl(const std::vector<std::string>& arguments, Streams streams = {});

}  // namespace profd
