#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "symbolizer/elf/debug_files/debug_links.h"
#include "symbolizer/elf/debug_files/debuginfod_client.h"
#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/parsing/problems.h"

namespace profd {

// Each may be null.
struct DebugFiles {
  // What was split off from the file: its symbols, its DWARF or both.
  std::shared_ptr<const ObjectFile> split;
  // The file itself or `split`, whichever has DWARF.
  std::shared_ptr<const ObjectFile> dwarf;
  // What dwz moved out of `dwarf`.
  std::shared_ptr<const ObjectFile> supplement;
};

// Looks for one file's debug files: inside its root, then on the host, then on debuginfod servers.
// Nothing is accepted on its name alone.
class DebugFileFinder {
 public:
  // `debuginfod` may be null.
  DebugFileFinder(std::shared_ptr<const ObjectFile> file,
                  std::shared_ptr<DebuginfodClient> debuginfod)
      : file_(std::move(file)), debuginfod_(std::move(debuginfod)) {}

  enum class Scope { kEverywhere, kThisHost };

  // Cheap to repeat, to see whether something has been installed or downloaded since. A supplement
  // that is `known` from an earlier search serves if it is no longer there.
  DebugFiles Search(Problems& problems, const DebugFiles& known = {},
                    Scope scope = Scope::kEverywhere);

  // Whether a file that it has found lies in the cache of downloads.
  bool IsDownload(const ObjectFile& found) const { return downloads_.contains(found.path()); }

 private:
  struct Place {
    // Null for the host.
    std::shared_ptr<const ScopedFd> root;
    std::string path;
    // Then no target has chosen the path.
    bool is_download = false;
  };
  using Verifier = std::function<absl::Status(const ObjectFile&)>;

  std::shared_ptr<const ObjectFile> FindSplitFile(Scope scope, Problems& problems);
  std::shared_ptr<const ObjectFile> FindSupplement(const ObjectFile& dwarf, const DebugFiles& known,
                                                   Scope scope, Problems& problems);
  absl::StatusOr<TargetFile> Open(const Place& place) const;
  std::shared_ptr<const ObjectFile> FirstVerified(const std::vector<Place>& places,
                                                  const Verifier& verify, Problems& problems) const;
  std::shared_ptr<const ObjectFile> Download(const std::string& id, const Verifier& verify,
                                             Problems& problems);
  absl::Status VerifySplitFile(const ObjectFile& candidate, const std::optional<DebugLink>& link);
  absl::StatusOr<uint32_t> CachedCrcOf(const ObjectFile& candidate);

  std::shared_ptr<const ObjectFile> file_;
  std::shared_ptr<DebuginfodClient> debuginfod_;
  std::deque<std::pair<FileStamp, uint32_t>> crcs_;
  std::set<std::string> downloads_;
};

}  // namespace profd
