#include "base/io/target_file.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <vector>

#include "base/io/file.h"

namespace profd {
namespace {

// None of these tests reaches a file server. Only memory has seals, and only a disk has extents,
// which the kernel looks for beneath any overlay.
bool IsLocal(int fd) {
  fiemap extents{.fm_length = 1};
  return major(CachedInfo(fd).st_dev) != 0 || fcntl(fd, F_GET_SEALS) >= 0 ||
         ioctl(fd, FS_IOC_FIEMAP, &extents) == 0;
}

size_t ReadFully(int fd, uint64_t offset, std::span<uint8_t> out) {
  size_t filled = 0;
  while (filled < out.size()) {
    const ssize_t size =
        pread(fd, &out[filled], out.size() - filled, static_cast<off_t>(offset + filled));
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    filled += size;
  }
  return filled;
}

// `handle` was opened with O_PATH.
absl::StatusOr<TargetFile> Reopen(const ScopedFd& handle, const std::string& name) {
  struct stat info{};
  if (!handle || fstat(handle.get(), &info) != 0) return ErrnoError("cannot open " + name);
  if (S_ISLNK(info.st_mode)) return absl::FailedPreconditionError(name + " is a symbolic link");
  if (!S_ISREG(info.st_mode)) return absl::FailedPreconditionError(name + " is not a regular file");
  // O_NONBLOCK, or a lease on the file would hold the open up.
  const std::string link = PathOfDescriptor(handle.get());
  ScopedFd fd(open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd && errno == EWOULDBLOCK) return Stalled("the holder of a lease on " + name);
  if (!fd) return ErrnoError("cannot open " + name);
  return TargetFile(std::move(fd));
}

// Any directory on the way may be another file system's, so the path stands in for its device.
IoKey IoKeyOf(const std::string& path) { return IoKey::OfPath(path); }

}  // namespace

TargetFile::TargetFile(ScopedFd fd) {
  if (!fd) return;
  is_local_ = IsLocal(fd.get());
  fd_ =
      std::shared_ptr<const int>(new int(fd.Release()), [is_local = is_local_](const int* number) {
        is_local ? void(close(*number))
                 : CloseInBackground(IoKey::OfDevice(CachedInfo(*number).st_dev), *number);
        delete number;
      });
}

struct stat TargetFile::Info() const { return CachedInfo(fd()); }

size_t TargetFile::Read(uint64_t offset, std::span<uint8_t> out) const {
  if (is_local_) return ReadFully(fd(), offset, out);
  const std::vector<uint8_t> bytes = Guarded([file = *this, offset, size = out.size()] {
                                       std::vector<uint8_t> copy(size);
                                       copy.resize(ReadFully(file.fd(), offset, copy));
                                       return copy;
                                     }).value_or(std::vector<uint8_t>());
  std::ranges::copy(bytes, out.begin());
  return bytes.size();
}

struct stat CachedInfo(int fd) {
  struct statx found{};
  struct stat info{};
  if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &found) != 0)
    return info;
  info.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor);
  info.st_rdev = makedev(found.stx_rdev_major, found.stx_rdev_minor);
  info.st_ino = found.stx_ino;
  info.st_mode = found.stx_mode;
  info.st_nlink = found.stx_nlink;
  info.st_uid = found.stx_uid;
  info.st_gid = found.stx_gid;
  info.st_size = static_cast<off_t>(found.stx_size);
  info.st_blocks = static_cast<blkcnt_t>(found.stx_blocks);
  info.st_mtim = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec};
  info.st_ctim = {found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec};
  return info;
}

absl::StatusOr<TargetFile> OpenRegularFileIn(int root, const std::string& path, Symlinks last) {
  const std::shared_ptr<const ScopedFd> shared = ShareDescriptor(root);
  if (!*shared && root != AT_FDCWD) return ErrnoError("cannot open " + path);
  return FailIfStalled(IoKeyOf(path), path, [shared, path, last] {
    open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    if (last == Symlinks::kRefuse) how.flags |= O_NOFOLLOW;
    const int directory = *shared ? shared->get() : AT_FDCWD;
    return Reopen(ScopedFd(syscall(SYS_openat2, directory, path.c_str(), &how, sizeof(how))), path);
  });
}

absl::StatusOr<TargetFile> OpenRegularFileByLink(int directory, const std::string& link,
                                                 const std::string& name) {
  const std::shared_ptr<const ScopedFd> shared = ShareDescriptor(directory);
  if (!*shared && directory != AT_FDCWD) return ErrnoError("cannot open " + name);
  return FailIfStalled(IoKeyOf(name), name, [shared, link, name] {
    const int start = *shared ? shared->get() : AT_FDCWD;
    return Reopen(ScopedFd(openat(start, link.c_str(), O_PATH | O_CLOEXEC)), name);
  });
}

std::shared_ptr<const ScopedFd> ShareDescriptor(int fd) {
  return std::make_shared<const ScopedFd>(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

}  // namespace profd
