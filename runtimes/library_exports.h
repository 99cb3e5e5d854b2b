#pragma once

#include <string_view>
#include <vector>

#include "collector/proc/process_access.h"

namespace profd {

// Where the symbols that one shared library exports lie in a process.
class LibraryExports {
 public:
  // Takes the first library whose file name starts with `prefix`. Without one, nothing is found.
  LibraryExports(const ProcessAccess& access, std::string_view prefix);

  // 0 if there is no such symbol.
  VirtualAddress Find(std::string_view symbol) const;

 private:
  absl::Status Load(const ProcessAccess& access, const MapsEntry& code);

  uint64_t bias_ = 0;
  std::vector<uint8_t> symbols_;
  std::vector<uint8_t> names_;
};

}  // namespace profd
