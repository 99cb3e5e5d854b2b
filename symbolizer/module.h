#pragma once

#include <array>
#include <functional>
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

enum class NameDepth : uint8_t {
  kSymbols,
  // Lines and inlined functions too, where there is debug information.
  kSource,
};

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

  // Each thread that unwinds has a lane, and a table of its own. It never waits for the calls
  // below.
  static constexpr size_t kMostLanes = 8;
  UnwindTable& unwind_table(size_t lane) {
    return unwind_tables_[lane] != nullptr ? *unwind_tables_[lane] : OpenUnwindTable(lane);
  }
  // Those that have been opened, the appended file's too. No lane may be in use.
  void ListUnwindTables(std::vector<UnwindTable*>& tables) const;

  // Thread-safe. The first call can be slow.
  Names NamesAt(FileAddress address, NameDepth depth = NameDepth::kSource);

  // Takes up a debug file that has been installed or downloaded since the last look.
  void LookForDebugFiles();

  // Opens all else that naming will need from the file's root, while that can still be reached.
  // Returns the files that stay open.
  std::vector<std::shared_ptr<const ObjectFile>> OpenDebugFiles();
  // `problem` is a sentence on a file that could not be released, or empty. `again` may be null.
  // It is called after each look for debug files that leaves one to release.
  void NoteRelease(const std::string& problem, const std::function<void()>& again);

  std::vector<std::string> Problems();

 private:
  UnwindTable& OpenUnwindTable(size_t lane);
  std::optional<NativeRegion> GoRegionAt(FileAddress address) const;

  const std::shared_ptr<const ObjectFile> file_;
  const Runtime* const runtime_ = DetectRuntime(*file_);
  const bool is_dart_snapshot_;
  const std::unique_ptr<const dart::Vm> dart_vm_;
  std::shared_ptr<Module> appended_;
  const std::optional<GoFunctions> go_ = GoFunctions::Open(file_);
  // Most mapped files are never sampled, so these are opened late.
  std::array<std::unique_ptr<UnwindTable>, kMostLanes> unwind_tables_;
  std::mutex mutex_;
  ObjectNames names_;
  std::string release_problem_;
  std::function<void()> release_again_;
};

}  // namespace profd
