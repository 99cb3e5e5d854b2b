#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "symbolizer/elf/native_region.h"
#include "symbolizer/elf/object_file.h"

namespace profd {

struct SourceFrame {
  std::string function;
  // Where the function is declared. Empty and 0 if unknown.
  std::string function_file;
  uint32_t function_line = 0;
  // Where the address lies in it: for all but the innermost frame, the inlined call.
  std::string file;
  uint32_t line = 0;
};

// Names the addresses of one ELF file, from all that can be found for it. It reads nothing until it
// is asked. Not thread-safe.
class ObjectNames {
 public:
  explicit ObjectNames(std::shared_ptr<const ObjectFile> file);
  ~ObjectNames();

  // Empty if neither a symbol nor an unwind entry covers the address.
  std::optional<NativeRegion> RegionAt(FileAddress address);

  // The innermost inlined function first, and the region's own last. Empty without debug
  // information for the address.
  std::vector<SourceFrame> FramesAt(FileAddress address);

  // A sentence for each file or section that was found and could not be used.
  const std::vector<std::string>& problems() const;

 private:
  struct Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace profd
