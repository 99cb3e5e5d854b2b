#include "collector/files/jitdump_file.h"

#include <charconv>

#include "base/text.h"
#include "collector/files/mapped_file.h"
#include "collector/files/perf_map_file.h"

namespace profd {

// "jit-PID.dump", or "jit-PID-ANYTHING.dump".
pid_t JitDumpWriterOf(const MapsEntry& entry) {
  constexpr std::string_view kPrefix = "jit-";
  const std::string_view name = BaseName(entry.path);
  if (!name.starts_with(kPrefix) || !name.ends_with(".dump")) return 0;
  pid_t pid = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), pid);
  return pid;
}

absl::StatusOr<TargetFile> OpenJitDump(const ProcDir* process, int root, const MapsEntry& entry,
                                       uid_t user) {
  // Unlike a library, it is written to after it has been mapped.
  const MonoTime far_ahead = Now() + std::chrono::hours(1);
  ASSIGN_OR_RETURN(TargetFile file, OpenMappedFile(process, root, entry, far_ahead));
  RETURN_IF_ERROR(CheckOwner(file, entry.path, user));
  return file;
}

}  // namespace profd
