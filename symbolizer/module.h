#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/dart/vm.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/object_names.h"
#include "symbolizer/runtimes/runtime.h"
#include "symbolizer/unwind/unwind_table.h"

namespace profd {

// An ELF file with its caches, shared by all the processes that map it.
class Module {
 public:
  struct Names {
    std::optional<NativeRegion> region;
    std::vector<SourceFrame> frames;
    // Whether any address of the file may have frames.
    bool has_debug_info = false;
  };

  // `debuginfod` may be null.
  Module(const std::shared_ptr<const ObjectFile>& file,
         std::shared_ptr<DebuginfodClient> debuginfod);

  const ObjectFile& file() const { return *file_; }
  // The runtime that a process which maps it hosts, or null.
  const Runtime* runtime() const { return runtime_; }
  // Null unless it is the executable of a Dart VM.
  const dart::Vm* dart_vm() const { return dart_vm_.get(); }
  bool is_dart_snapshot() const { return is_dart_snapshot_; }
  // Another ELF file at the end of this one, or null.
  const std::shared_ptr<Module>& appended() const { return appended_; }

  // For the ingest thread only. It never waits for the calls below.
  UnwindTable& unwind_table() { return unwind_table_; }

  // Thread-safe. The first call can be slow.
  Names NamesAt(FileAddress address);

  // Takes up a debug file that has been installed or downloaded since the last look.
  void LookForDebugFiles() {
    const std::lock_guard lock(mutex_);
    names_.Refresh();
  }

  std::vector<std::string> Problems();

 private:
  const std::shared_ptr<const ObjectFile> file_;
  const Runtime* const runtime_ = DetectRuntime(*file_);
  const bool is_dart_snapshot_;
  const std::unique_ptr<const dart::Vm> dart_vm_;
  std::shared_ptr<Module> appended_;
  const std::optional<GoFunctions> go_ = GoFunctions::Open(file_);
  UnwindTable unwind_table_;
  std::mutex mutex_;
  ObjectNames names_;
};

}  // namespace profd
