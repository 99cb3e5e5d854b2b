#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/object_names.h"
#include "symbolizer/unwind/unwind_table.h"

namespace profd {

// An ELF file with its caches, shared by all the processes that map it.
class Module {
 public:
  struct Names {
    std::optional<NativeRegion> region;
    std::vector<SourceFrame> frames;
  };

  // `debuginfod` may be null.
  Module(const std::shared_ptr<const ObjectFile>& file,
         std::shared_ptr<DebuginfodClient> debuginfod)
      : file_(file), unwind_table_(file), names_(file, std::move(debuginfod)) {}

  const ObjectFile& file() const { return *file_; }

  // For the ingest thread only. It never waits for the calls below.
  UnwindTable& unwind_table() { return unwind_table_; }

  // Thread-safe. The first call can be slow.
  Names NamesAt(FileAddress address) {
    const std::lock_guard lock(mutex_);
    return {names_.RegionAt(address), names_.FramesAt(address)};
  }

  // Takes up a debug file that has been installed or downloaded since the last look.
  void LookForDebugFiles() {
    const std::lock_guard lock(mutex_);
    names_.Refresh();
  }

  std::vector<std::string> Problems() {
    const std::lock_guard lock(mutex_);
    return names_.problems();
  }

 private:
  const std::shared_ptr<const ObjectFile> file_;
  UnwindTable unwind_table_;
  std::mutex mutex_;
  ObjectNames names_;
};

}  // namespace profd
