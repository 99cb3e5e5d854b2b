#include "cli/source_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

namespace profd {
namespace {

constexpr off_t kLargestSource = 16 << 20;

absl::StatusOr<ScopedFd> Open(const v1::Process& process, const std::string& path) {
  if (!process.ended() && path.starts_with('/')) {
    const std::string root_path = "/proc/" + std::to_string(process.pid()) + "/root";
    if (const ScopedFd root(open(root_path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)); root) {
      if (absl::StatusOr<ScopedFd> file = OpenRegularFileIn(root.get(), path); file.ok())
        return file;
    }
  }
  const ScopedFd handle(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!handle) return ErrnoError("cannot open it");
  return ReopenRegularFile(handle, "it");
}

}  // namespace

absl::StatusOr<std::string> ReadSourceFile(const v1::Process& process, const std::string& path) {
  ASSIGN_OR_RETURN(const ScopedFd file, Open(process, path));
  struct stat info{};
  if (fstat(file.get(), &info) != 0) return ErrnoError("cannot examine it");
  if (info.st_size > kLargestSource) {
    return absl::FailedPreconditionError("it is larger than " + FormatSize(kLargestSource));
  }
  // Files in /proc have the size 0, so none that never ends is read.
  std::string contents(info.st_size, '\0');
  const ssize_t size = contents.empty() ? 0 : read(file.get(), contents.data(), contents.size());
  if (size < 0) return ErrnoError("cannot read it");
  contents.resize(size);
  return contents;
}

}  // namespace profd
