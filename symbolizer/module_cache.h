#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "symbolizer/module.h"

namespace profd {

// Finds the Module for a file, so that each is opened and decoded once. It keeps none alive.
// Owned by the ingest thread.
class ModuleCache {
 public:
  // A device and an inode, as the kernel lists them for a mapping.
  using FileId = std::pair<uint64_t, uint64_t>;

  // Null unless the file is known, and has not been written to since.
  std::shared_ptr<Module> Find(FileId id) const;

  // Copies of one build, as in several containers, share a Module.
  absl::StatusOr<std::shared_ptr<Module>> Add(FileId id, TargetFile source, const std::string& path,
                                              std::shared_ptr<const ScopedFd> root);

  // If the unwind tables of all modules hold more than this, it shrinks the largest. No lane may be
  // in use.
  void FitUnwindTables(size_t most_bytes) const;

 private:
  struct Entry {
    std::weak_ptr<Module> module;
    // The file's size and time when it was opened.
    std::string version;

    std::shared_ptr<Module> IfUnchanged() const;
  };

  // Only for the file that a Module holds open: another's inode number could be used again.
  absl::flat_hash_map<FileId, Entry> by_file_;
  absl::flat_hash_map<std::string, Entry> by_build_;
  // Those that the two above have since lost to a newer version of the file too.
  std::vector<std::weak_ptr<Module>> all_;
  size_t next_sweep_ = 0;
  const std::shared_ptr<DebuginfodClient> debuginfod_ = DebuginfodClient::FromEnvironment();
};

}  // namespace profd
