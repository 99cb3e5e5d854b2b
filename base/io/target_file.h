#pragma once

#include <sys/stat.h>

#include <memory>
#include <span>
#include <string>

#include "base/io/io_deadline.h"
#include "base/io/scoped_fd.h"
#include "base/status.h"

namespace profd {

// An open file that a target controls, or none. No call on it can be stalled for good, and nor can
// closing it. Copies share the descriptor. Thread-safe.
class TargetFile {
 public:
  TargetFile() = default;
  TargetFile(ScopedFd fd);  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return fd_ != nullptr; }
  // For calls that cannot sleep on the file system, and for those inside Guarded.
  int fd() const { return fd_ != nullptr ? *fd_ : -1; }

  // All zeros on failure. It may be out of date if another host writes to the file.
  struct stat Info() const;
  // Fills `out` as far as the file reaches and answers, and returns how far that was.
  size_t Read(uint64_t offset, std::span<uint8_t> out) const;

  // Runs `call`, which must own all that it touches, as UnlessStalled does. That is skipped for a
  // file in memory or on a local disk.
  template <typename Call>
  auto Guarded(Call call) const -> std::optional<decltype(call())> {
    if (is_local_) return call();
    return UnlessStalled(IoKey::OfDevice(Info().st_dev), std::move(call));
  }

 private:
  std::shared_ptr<const int> fd_;
  bool is_local_ = true;
};

// As fstat, but it takes what the kernel remembers, and never asks a file server.
struct stat CachedInfo(int fd);

enum class Symlinks { kFollow, kRefuse };

// Opens a path that a target controls, for reading. It resolves inside the directory `root`,
// symbolic links included. Anything but a regular file is refused without being opened, so a FIFO
// cannot block the caller and a device sees nothing. `last` applies to the path's last component.
absl::StatusOr<TargetFile> OpenRegularFileIn(int root, const std::string& path,
                                             Symlinks last = Symlinks::kFollow);

// The same for a path that may leave `directory`, as the links in /proc do. `name` is for errors.
absl::StatusOr<TargetFile> OpenRegularFileByLink(int directory, const std::string& link,
                                                 const std::string& name);

// A copy of a descriptor, for a call that may be left behind. Its close must not be able to stall.
std::shared_ptr<const ScopedFd> ShareDescriptor(int fd);

}  // namespace profd
