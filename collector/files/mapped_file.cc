#include "collector/files/mapped_file.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/io/scoped_mmap.h"

namespace profd {
namespace {

// On overlayfs and btrfs, stat and the list of mappings number one file differently. Mapping the
// file here shows it as the target's list does.
bool MapsAs(const TargetFile& file, const MapsEntry& entry) {
  const ScopedMmap probe(1, PROT_READ, MAP_PRIVATE, file.fd());
  for (const MapsEntry& own : ParseMaps(ReadFile("/proc/self/maps").value_or(""))) {
    if (probe && own.range.Contains(reinterpret_cast<uintptr_t>(probe.data()))) {
      return own.device == entry.device && own.inode == entry.inode;
    }
  }
  return false;
}

bool IsAfter(const timespec& wall_time, MonoTime time) {
  return ToDuration(wall_time) > time.time_since_epoch() + WallClockOffset();
}

bool IsMappedFile(const TargetFile& file, const MapsEntry& entry, MonoTime mapped_at) {
  const struct stat info = file.Info();
  if ((info.st_dev != entry.device || info.st_ino != entry.inode) && !MapsAs(file, entry)) {
    return false;
  }
  // Once the mapping has gone, the file may be rewritten in place or its number used again.
  if (IsAfter(info.st_mtim, mapped_at) && IsAfter(info.st_ctim, mapped_at)) return false;
  uint64_t generation = 0;
  return entry.inode_generation == 0 || ioctl(file.fd(), FS_IOC_GETVERSION, &generation) != 0 ||
         generation == entry.inode_generation;
}

absl::StatusOr<TargetFile> Find(const std::optional<ProcDir>& process, int root,
                                const MapsEntry& entry, MonoTime mapped_at) {
  const auto is_it = [&](const absl::StatusOr<TargetFile>& file) {
    return file.ok() && IsMappedFile(*file, entry, mapped_at);
  };
  // The process's own links reach a deleted file too. map_files needs privilege, and exe does not.
  if (process) {
    const std::string link = MappingLink(entry.range);
    if (auto file = OpenRegularFileByLink(process->fd(), link, entry.path); is_it(file))
      return file;
  }
  absl::StatusOr<TargetFile> by_path = OpenRegularFileIn(root, entry.path);
  if (is_it(by_path)) return by_path;
  // The list of mappings escapes line breaks, and a name may end as a deleted file's does.
  for (const std::string& path :
       {absl::StrReplaceAll(entry.path, {{"\\012", "\n"}}), entry.path + " (deleted)"}) {
    if (auto file = OpenRegularFileIn(root, path); is_it(file)) return file;
  }
  if (process) {
    auto file = OpenRegularFileByLink(process->fd(), process->LivePath("exe"), entry.path);
    if (is_it(file)) return file;
  }
  // A target under chroot lists its files by their paths outside.
  const ScopedFd own_root(open("/", O_PATH | O_CLOEXEC));
  if (auto outside = OpenRegularFileIn(own_root.get(), entry.path); is_it(outside)) return outside;

  if (!by_path.ok() && !absl::IsNotFound(by_path.status())) return by_path;
  return absl::NotFoundError(entry.path + " was deleted or replaced after it was loaded" +
                             (geteuid() == 0 ? "" : ", and only root can reach the old file"));
}

}  // namespace

absl::StatusOr<TargetFile> OpenMappedFile(const ProcDir* process, int root, const MapsEntry& entry,
                                          MonoTime mapped_at) {
  const std::optional<ProcDir> dir = process != nullptr ? std::optional(*process) : std::nullopt;
  return FailIfStalled(IoKey::OfDevice(entry.device), entry.path,
                       [dir, shared_root = ShareDescriptor(root), entry, mapped_at] {
                         return Find(dir, shared_root->get(), entry, mapped_at);
                       });
}

}  // namespace profd
