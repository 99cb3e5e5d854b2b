#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "symbolizer/elf/debug_files/debuginfod_client.h"
#include "symbolizer/elf/dwarf/source_frame.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/symbols/native_region.h"

namespace profd {

class NamesPool;

// Names the addresses of one ELF file, from all that can be found for it. It reads nothing until it
// is asked, and keeps within NamingLimits whatever the file holds. For one thread at a time, which
// is also what libdw asks of each handle.
class ObjectNames {
 public:
  // Without `debuginfod`, nothing is downloaded. Without `pool`, it joins that of the process.
  explicit ObjectNames(const std::shared_ptr<const ObjectFile>& file,
                       std::shared_ptr<DebuginfodClient> debuginfod = nullptr,
                       std::shared_ptr<NamesPool> pool = nullptr);
  ~ObjectNames();

  // Empty if the address holds no code, or damage or a limit keeps it from being read.
  std::optional<NativeRegion> RegionAt(FileAddress address);

  // The innermost inlined function first, and the region's own last. Empty without debug
  // information for the address.
  std::vector<SourceFrame> FramesAt(FileAddress address);

  // For the start of each fetch. It renews the limits on time, and looks again for debug files.
  // Returns whether earlier answers are out of date: a debug file has been installed, replaced or
  // downloaded, or what a limit or a stall left out will be tried again.
  bool Refresh();

  // The separate debug files that it has open, apart from downloads. It looks for them if it has
  // not yet, but downloads nothing and reads no names.
  std::vector<std::shared_ptr<const ObjectFile>> OpenDebugFiles();

  // Whether more than the exported functions have names, and whether there is DWARF. Both are false
  // until an address has been asked about.
  bool has_symbol_table() const;
  bool has_debug_info() const;

  // A sentence for each file or section that was found and could not be used.
  const std::vector<std::string>& problems() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace profd
