#include "cli/source_file.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/target_file.h"
#include "base/units.h"

namespace profd {
namespace {

constexpr off_t kLargestSource = 16 << 20;

absl::StatusOr<TargetFile> Open(const v1::Process& process, const std::string& path) {
  if (!process.ended() && path.starts_with('/')) {
    const std::string root_path = "/proc/" + std::to_string(process.pid()) + "/root";
    if (const ScopedFd root(open(root_path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)); root) {
      if (absl::StatusOr<TargetFile> file = OpenRegularFileIn(root.get(), path); file.ok())
        return file;
    }
  }
  return OpenRegularFileByLink(AT_FDCWD, path, "it");
}

}  // namespace

absl::StatusOr<std::string> ReadSourceFile(const v1::Process& process, const std::string& path,
                                           int64_t* modified_unix_ns) {
  ASSIGN_OR_RETURN(const TargetFile file, Open(process, path));
  const struct stat info = file.Info();
  if (info.st_size > kLargestSource) {
    return absl::FailedPreconditionError("it is larger than " + FormatSize(kLargestSource));
  }
  if (modified_unix_ns != nullptr) *modified_unix_ns = ToDuration(info.st_mtim).count();
  // Files in /proc have the size 0, so none that never ends is read.
  std::string contents(info.st_size, '\0');
  contents.resize(file.Read(0, {reinterpret_cast<uint8_t*>(contents.data()), contents.size()}));
  return contents;
}

}  // namespace profd
