#include "collector/proc/mapped_file.h"

#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scoped_mmap.h"

namespace profd {
namespace {

// On overlayfs and btrfs, stat and the list of mappings number one file differently. Mapping the
// file here shows it as the target's list does.
bool MapsAs(const ScopedFd& fd, const MapsEntry& entry) {
  const ScopedMmap probe(1, PROT_READ, MAP_PRIVATE, fd.get());
  for (const MapsEntry& own : ParseMaps(ReadFile("/proc/self/maps").value_or(""))) {
    if (probe && own.range.Contains(reinterpret_cast<uintptr_t>(probe.data()))) {
      return own.device == entry.device && own.inode == entry.inode;
    }
  }
  return false;
}

bool IsAfter(const timespec& wall_time, MonoTime time) {
  return std::chrono::seconds(wall_time.tv_sec) + Duration(wall_time.tv_nsec) >
         time.time_since_epoch() + WallClockOffset();
}

bool IsMappedFile(const ScopedFd& fd, const MapsEntry& entry, MonoTime mapped_at) {
  struct stat info{};
  if (fstat(fd.get(), &info) != 0) return false;
  if ((info.st_dev != entry.device || info.st_ino != entry.inode) && !MapsAs(fd, entry)) {
    return false;
  }
  // Once the mapping has gone, the file may be rewritten in place or its number used again.
  if (IsAfter(info.st_mtim, mapped_at) && IsAfter(info.st_ctim, mapped_at)) return false;
  uint64_t generation = 0;
  return entry.inode_generation == 0 || ioctl(fd.get(), FS_IOC_GETVERSION, &generation) != 0 ||
         generation == entry.inode_generation;
}

}  // namespace

absl::StatusOr<ScopedFd> OpenMappedFile(const ProcDir* process, int root, const MapsEntry& entry,
                                        MonoTime mapped_at) {
  // The process's own links reach a deleted file too. map_files needs privilege, and exe does not.
  const auto through_link = [&](const std::string& link) {
    const ScopedFd handle(openat(process->fd(), link.c_str(), O_PATH | O_CLOEXEC));
    absl::StatusOr<ScopedFd> fd = ReopenRegularFile(handle, entry.path);
    return fd.ok() && IsMappedFile(*fd, entry, mapped_at) ? *std::move(fd) : ScopedFd();
  };
  if (process != nullptr) {
    const std::string link = absl::StrFormat("map_files/%x-%x", entry.range.start, entry.range.end);
    if (ScopedFd fd = through_link(link)) return fd;
  }
  absl::StatusOr<ScopedFd> by_path = OpenRegularFileIn(root, entry.path);
  if (by_path.ok() && IsMappedFile(*by_path, entry, mapped_at)) return by_path;
  if (process != nullptr) {
    if (ScopedFd fd = through_link(process->LivePath("exe"))) return fd;
  }
  // A target under chroot lists its files by their paths outside.
  const ScopedFd own_root(open("/", O_PATH | O_CLOEXEC));
  absl::StatusOr<ScopedFd> outside = OpenRegularFileIn(own_root.get(), entry.path);
  if (outside.ok() && IsMappedFile(*outside, entry, mapped_at)) return outside;

  if (!by_path.ok() && !absl::IsNotFound(by_path.status())) return by_path;
  return absl::NotFoundError(entry.path + " was deleted or replaced after it was loaded" +
                             (geteuid() == 0 ? "" : ", and only root can reach the old file"));
}

}  // namespace profd
