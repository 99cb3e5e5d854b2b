#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/object_names.h"
#include "symbolizer/file_extension.h"

namespace profd {

enum class NameDepth : uint8_t {
  kSymbols,
  // Lines and inlined functions too, where there is debug information.
  kSource,
};

// An ELF file with its caches, shared by all the processes that map it.
class Module {
 public:
  // `debuginfod` and `find_extensions` may be null.
  Module(const std::shared_ptr<const ObjectFile>& file,
         std::shared_ptr<DebuginfodClient> debuginfod, ExtensionFinder find_extensions = nullptr);

  const ObjectFile& file() const { return *file_; }
  const FileExtensions& extensions() const { return extensions_; }
  // Another ELF file at the end of this one, or null.
  const std::shared_ptr<Module>& appended() const { return appended_; }

  // Each thread that unwinds has a worker, and a table of its own. It never waits for the calls
  // below.
  static constexpr size_t kMaxWorkers = 8;
  UnwindTable& unwind_table(size_t worker) {
    return unwind_tables_[worker] != nullptr ? *unwind_tables_[worker] : OpenUnwindTable(worker);
  }
  // Those that have been opened, the appended file's too. No worker may be in use.
  void ListUnwindTables(std::vector<UnwindTable*>& tables) const;

  // Thread-safe. The first call can be slow.
  FileNames NamesAt(FileAddress address, NameDepth depth = NameDepth::kSource);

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
  UnwindTable& OpenUnwindTable(size_t worker);

  const std::shared_ptr<const ObjectFile> file_;
  const FileExtensions extensions_;
  std::shared_ptr<Module> appended_;
  // Most mapped files are never sampled, so these are opened late.
  std::array<std::unique_ptr<UnwindTable>, kMaxWorkers> unwind_tables_;
  std::mutex mutex_;
  ObjectNames names_;
  std::string release_problem_;
  std::function<void()> release_again_;
};

}  // namespace profd
