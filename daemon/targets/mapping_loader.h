#pragma once

#include <absl/functional/function_ref.h>

#include "daemon/targets/process_access.h"
#include "symbolizer/address_space.h"
#include "symbolizer/module_cache.h"

namespace profd {

struct LoadedMapping {
  Mapping mapping;
  // Why its file could not be read, if so.
  absl::Status problem;
  // The file, if it was opened just now.
  std::shared_ptr<Module> opened;
};

// Finds the file behind a mapping while it can still be reached. Owned by the ingest thread.
class MappingLoader {
 public:
  // A file that is out of reach is unreadable, with the problem RESOURCE_EXHAUSTED.
  enum class Reach { kAnyFile, kOpenFiles, kNoFile };

  // `access` is called only for a file that no target has mapped before.
  LoadedMapping Load(const MapsEntry& entry, MonoTime mapped_at,
                     absl::FunctionRef<const ProcessAccess&()> access,
                     Reach reach = Reach::kAnyFile);

  const ModuleCache& modules() const { return modules_; }

 private:
  absl::StatusOr<std::shared_ptr<Module>> Vdso();
  absl::StatusOr<std::shared_ptr<Module>> Open(const MapsEntry& entry, MonoTime mapped_at,
                                               const ProcessAccess& access);

  ModuleCache modules_;
  std::shared_ptr<Module> vdso_;
};

}  // namespace profd
