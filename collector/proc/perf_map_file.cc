#include "collector/proc/perf_map_file.h"

#include <sys/stat.h>

#include "base/file.h"

namespace profd {
namespace {

// A file's time comes from a clock that is up to a tick behind.
constexpr auto kLongestTick = std::chrono::milliseconds(20);

struct stat InfoOf(const ScopedFd& file) {
  struct stat info{};
  fstat(file.get(), &info);
  return info;
}

}  // namespace

std::string PerfMapPath(pid_t inner_pid) {
  return "/tmp/perf-" + std::to_string(inner_pid) + ".map";
}

absl::StatusOr<ScopedFd> OpenPerfMap(int root, const std::string& path, uid_t user) {
  ASSIGN_OR_RETURN(ScopedFd file, OpenRegularFileIn(root, path, Symlinks::kRefuse));
  RETURN_IF_ERROR(CheckOwner(file, path, user));
  return file;
}

absl::Status CheckOwner(const ScopedFd& file, const std::string& path, uid_t user) {
  const uid_t owner = InfoOf(file).st_uid;
  if (owner == user || owner == 0) return absl::OkStatus();
  return absl::PermissionDeniedError(path + " belongs to user " + std::to_string(owner) +
                                     ", and the process to user " + std::to_string(user));
}

bool UnchangedSince(const ScopedFd& file, MonoTime time) {
  const timespec written = InfoOf(file).st_mtim;
  return std::chrono::seconds(written.tv_sec) + Duration(written.tv_nsec) + kLongestTick <
         time.time_since_epoch() + WallClockOffset();
}

bool IsUnlinked(const ScopedFd& file) { return InfoOf(file).st_nlink == 0; }

uint64_t FileSize(const ScopedFd& file) { return InfoOf(file).st_size; }

}  // namespace profd
