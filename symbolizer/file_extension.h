#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/dwarf/source_frame.h"
#include "symbolizer/elf/symbols/native_region.h"
#include "symbolizer/unwind/unwind_table.h"

namespace profd {

// What a file says of one of its addresses.
struct FileNames {
  std::optional<NativeRegion> region;
  std::vector<SourceFrame> frames;
  // Whether any address of the file may have frames.
  bool has_debug_info = false;
};

// What is known of one ELF file beyond its standard tables. Language runtimes supply these.
// Thread-safe.
class FileExtension {
 public:
  virtual ~FileExtension() = default;

  virtual UnwindTable::Source unwind_source() const { return UnwindTable::Source::kTables; }
  // It overrules the file's unwind tables.
  virtual std::optional<Rule> RuleAt(FileAddress /*address*/, FrameSite /*site*/) const {
    return std::nullopt;
  }

  // It overrules the file's symbols, and spares reading them.
  virtual std::optional<NativeRegion> RegionAt(FileAddress /*address*/) const {
    return std::nullopt;
  }
  virtual void AmendNames(FileAddress /*address*/, FileNames& /*names*/) const {}

  // Another ELF file inside this one, whose code is mapped too. Null if there is none.
  virtual std::shared_ptr<const ObjectFile> OpenEmbedded() const { return nullptr; }
  // Reads what naming will need from the file's root, while that can still be reached.
  virtual void LoadSymbols() const {}
  // A sentence on names that are missing, or "".
  virtual std::string Problem() const { return ""; }
};

using FileExtensions = std::vector<std::unique_ptr<const FileExtension>>;
using ExtensionFinder = FileExtensions (*)(const std::shared_ptr<const ObjectFile>&);

}  // namespace profd
