#pragma once

#include <absl/functional/function_ref.h>

#include "collector/host.h"
#include "collector/proc/process_access.h"
#include "runtimes/runtime.h"
#include "symbolizer/address_space.h"
#include "symbolizer/module_cache.h"

namespace profd {

struct LoadedMapping {
  Mapping mapping;
  // Why its file could not be read, if so.
  absl::Status problem;
  // The file of its module, or null. The process keeps it for as long as it maps the file.
  std::shared_ptr<const OpenFile> file;
  // If a file was opened just now, this lasts for as long as its descriptor.
  std::weak_ptr<const void> opened;
};

// Finds the file behind a mapping while it can still be reached. Owned by the ingest thread.
class MappingLoader {
 public:
  // A file that is out of reach is unreadable, with the problem RESOURCE_EXHAUSTED.
  enum class Reach { kAnyFile, kOpenFiles, kNoFile };

  explicit MappingLoader(const Host& host) : host_(host) {}

  // `access` is not called for a file that is already open on a mount that lasts.
  LoadedMapping Load(const MapsEntry& entry, MonoTime mapped_at,
                     absl::FunctionRef<const ProcessAccess&()> access,
                     Reach reach = Reach::kAnyFile);

  ModuleCache& modules() { return modules_; }

 private:
  absl::StatusOr<ModuleCache::Found> Vdso();
  absl::StatusOr<ModuleCache::Found> Open(const MapsEntry& entry, MonoTime mapped_at,
                                          const ProcessAccess& access);

  const Host& host_;
  ModuleCache modules_{ProbeRuntimes};
  ModuleCache::Found vdso_;
};

}  // namespace profd
