#include "collector/files/perf_map_file.h"

namespace profd {
namespace {

// A file's time comes from a clock that is up to a tick behind.
constexpr auto kLongestTick = std::chrono::milliseconds(20);

}  // namespace

std::string PerfMapPath(pid_t inner_pid) {
  return "/tmp/perf-" + std::to_string(inner_pid) + ".map";
}

absl::StatusOr<TargetFile> OpenPerfMap(int root, const std::string& path, uid_t user) {
  ASSIGN_OR_RETURN(TargetFile file, OpenRegularFileIn(root, path, Symlinks::kRefuse));
  RETURN_IF_ERROR(CheckOwner(file, path, user));
  return file;
}

absl::Status CheckOwner(const TargetFile& file, const std::string& path, uid_t user) {
  const uid_t owner = file.Info().st_uid;
  if (owner == user || owner == 0) return absl::OkStatus();
  return absl::PermissionDeniedError(path + " belongs to user " + std::to_string(owner) +
                                     ", and the process to user " + std::to_string(user));
}

bool UnchangedSince(const TargetFile& file, MonoTime time) {
  return ToDuration(file.Info().st_mtim) + kLongestTick <
         time.time_since_epoch() + WallClockOffset();
}

bool IsUnlinked(const TargetFile& file) { return file.Info().st_nlink == 0; }

uint64_t FileSize(const TargetFile& file) { return file.Info().st_size; }

}  // namespace profd
