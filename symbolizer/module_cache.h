#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "symbolizer/module.h"
#include "symbolizer/release/file_releaser.h"

namespace profd {

// A device and an inode, as the kernel lists them for a mapping.
using FileId = std::pair<uint64_t, uint64_t>;

// One file, opened through one mount. It is in use for as long as anyone but the cache keeps it.
struct OpenFile {
  FileId id;
  std::string path;
  // Whether it, or its root, is on a mount that could otherwise be unmounted.
  bool pins_mount = false;
  std::weak_ptr<Module> module;
  // The file's size and time when it was opened.
  std::string version;
  // These two are closed once the module has gone.
  TargetFile source;
  std::shared_ptr<const ScopedFd> root;
};

// Finds the Module for a file, so that each is opened and decoded once. It keeps none alive, and
// sees to it that none keeps a mount busy for longer than the processes that map its file do.
// Owned by the ingest thread.
class ModuleCache {
 public:
  struct Found {
    std::shared_ptr<Module> module;
    std::shared_ptr<const OpenFile> file;
    // Set by Add. It lasts for as long as the descriptor that this has cost.
    std::weak_ptr<const void> opened;
  };

  explicit ModuleCache(ExtensionFinder find_extensions) : find_extensions_(find_extensions) {}

  // Empty unless the file is open, and has not been written to since. One that pins a mount is
  // found only by its own path and `root`, since another process may reach it through another.
  Found Find(FileId id, const std::string& path, absl::FunctionRef<int()> root) const;

  // Copies of one build, as in several containers, share a Module.
  absl::StatusOr<Found> Add(FileId id, const TargetFile& source, const std::string& path,
                            const std::shared_ptr<const ScopedFd>& root);

  // Closes the files that are no longer in use, and has their modules released in the background.
  void ReleaseUnused();

  // If the unwind tables of all modules hold more than this, it shrinks the largest. No worker may
  // be in use.
  void FitUnwindTables(size_t max_bytes) const;

 private:
  struct Build {
    std::weak_ptr<Module> module;
    // Its file's size and time when it was opened.
    std::string version;
    std::vector<std::shared_ptr<OpenFile>> files;
    // The one of them that the module may read from. Null if none is in use.
    const OpenFile* supplier = nullptr;
  };

  Found FindAs(FileId id, const std::string& view) const;
  void ReleaseUnusedOf(Build& build);

  const ExtensionFinder find_extensions_;
  // Only for files that are open: another's inode number could be used again.
  absl::flat_hash_map<std::pair<FileId, std::string>, std::weak_ptr<const OpenFile>> by_file_;
  absl::flat_hash_map<std::string, std::weak_ptr<Build>> by_build_;
  // Those that the two above have since lost to a newer version of the file too.
  std::vector<std::shared_ptr<Build>> all_;
  size_t next_sweep_ = 0;
  const std::shared_ptr<DebuginfodClient> debuginfod_ = DebuginfodClient::FromEnvironment();
  const std::shared_ptr<FileReleaser> releaser_ = std::make_shared<FileReleaser>();
};

}  // namespace profd
