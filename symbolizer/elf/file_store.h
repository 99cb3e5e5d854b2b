#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/io/target_file.h"

namespace profd {

// A file's bytes, in a file of profd's own.
struct FileCopy {
  TargetFile file;
  // Of the original, once it had been read.
  struct stat info{};
  // The copy counts against a limit for as long as this exists.
  std::shared_ptr<const void> lease;
};

// Where a file's bytes are read from, and the root directory in which its debug files are looked
// for. Each keeps a mount busy, so each can be exchanged while the file is in use. Thread-safe.
class FileStore {
 public:
  // `root` may be null.
  FileStore(TargetFile source, std::shared_ptr<const ScopedFd> root)
      : source_(std::move(source)), root_(std::move(root)) {}

  TargetFile source() const {
    const std::lock_guard lock(mutex_);
    return copy_ ? copy_->file : source_;
  }
  // A copy answers as its original did.
  struct stat Info() const {
    const std::lock_guard lock(mutex_);
    return copy_ ? copy_->info : source_.Info();
  }
  bool is_copy() const {
    const std::lock_guard lock(mutex_);
    return copy_.has_value();
  }
  std::shared_ptr<const ScopedFd> root() const {
    const std::lock_guard lock(mutex_);
    return root_;
  }

  // These swap, since the last close on a detached mount is slow and must not hold the lock.
  void ReadFrom(TargetFile source, std::optional<FileCopy> copy = std::nullopt) {
    const std::lock_guard lock(mutex_);
    std::swap(source_, source);
    copy_.swap(copy);
  }
  void ReadFrom(FileCopy copy) { ReadFrom(TargetFile(), std::move(copy)); }
  void set_root(std::shared_ptr<const ScopedFd> root) {
    const std::lock_guard lock(mutex_);
    root_.swap(root);
  }

 private:
  mutable std::mutex mutex_;
  // Only one of these two is set.
  TargetFile source_;
  std::optional<FileCopy> copy_;
  std::shared_ptr<const ScopedFd> root_;
};

}  // namespace profd
