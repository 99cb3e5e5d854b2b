#pragma once

#include <cstdint>
#include <string>

namespace profd {

struct SourceFrame {
  std::string function;
  // Where the function is declared. Empty and 0 if unknown.
  std::string function_file;
  uint32_t function_line = 0;
  // Where the address lies in it: for all but the innermost frame, the inlined call.
  std::string file;
  uint32_t line = 0;

  bool operator==(const SourceFrame&) const = default;
};

}  // namespace profd
