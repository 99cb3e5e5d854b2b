#include "base/io/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace profd {
namespace {

// The file that a write to `path` would reach, so that a symbolic link is not itself replaced.
std::string Resolved(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

bool IsSpecialFile(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode);
}

// A new file beside `path`, which is removed unless it has been renamed.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& path) {
    uint32_t suffix = 0;
    if (getrandom(&suffix, sizeof(suffix), 0) < 0) suffix = getpid();
    path_ = path + ".tmp" + std::to_string(suffix);
    fd_.Reset(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  }
  ~TemporaryFile() {
    if (fd_) unlink(path_.c_str());
  }

  const ScopedFd& fd() const { return fd_; }
  bool RenameTo(const std::string& path) {
    if (fsync(fd_.get()) != 0 || rename(path_.c_str(), path.c_str()) != 0) return false;
    fd_.Reset();
    return true;
  }

 private:
  std::string path_;
  ScopedFd fd_;
};

absl::Status CannotWrite(const std::string& path, int error = errno) {
  return ErrnoError("cannot write " + path, error);
}

// Returns 0, or the error number.
int TryWriteAll(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) data.remove_prefix(written);
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::string> ReadFileAt(int directory, const std::string& path, size_t max_bytes) {
  const ScopedFd fd(openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return ErrnoError("cannot open " + path);
  std::string contents;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t size =
        read(fd.get(), block.data(), std::min(block.size(), max_bytes - contents.size()));
    if (size == 0) return contents;
    if (size < 0 && errno != EINTR) return ErrnoError("cannot read " + path);
    if (size > 0) contents.append(block.data(), size);
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path) { return ReadFileAt(AT_FDCWD, path); }

std::string PathOfDescriptor(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

absl::Status WriteAll(int fd, std::string_view data) {
  const int error = TryWriteAll(fd, data);
  return error == 0 ? absl::OkStatus() : CannotWrite("the output", error);
}

absl::Status WriteFileAtomically(const std::string& path, std::string_view data) {
  if (IsSpecialFile(path)) {
    const ScopedFd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    const int error = fd ? TryWriteAll(fd.get(), data) : errno;
    return error == 0 ? absl::OkStatus() : CannotWrite(path, error);
  }
  const std::string destination = Resolved(path);
  TemporaryFile file(destination);
  if (!file.fd()) return CannotWrite(path);
  if (const int error = TryWriteAll(file.fd().get(), data)) return CannotWrite(path, error);
  return file.RenameTo(destination) ? absl::OkStatus() : CannotWrite(path);
}

absl::Status CheckWritable(const std::string& path) {
  if (IsSpecialFile(path)) {
    if (ScopedFd(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))) {
      return CannotWrite(path, EISDIR);
    }
    return access(path.c_str(), W_OK) == 0 ? absl::OkStatus() : CannotWrite(path);
  }
  const TemporaryFile file(Resolved(path));
  return file.fd() ? absl::OkStatus() : CannotWrite(path);
}

void ListDirectory(int directory, const std::string& path,
                   absl::FunctionRef<bool(const char* name, ino_t inode)> visit) {
  ScopedFd fd(openat(directory, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> list(fd ? fdopendir(fd.get()) : nullptr, closedir);
  if (list == nullptr) return;
  fd.Release();
  while (const dirent* entry = readdir(list.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && !visit(entry->d_name, entry->d_ino)) return;
  }
}

}  // namespace profd
