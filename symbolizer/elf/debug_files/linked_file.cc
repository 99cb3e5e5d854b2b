#include "symbolizer/elf/debug_files/linked_file.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <vector>

#include "base/io/file.h"

namespace profd {
namespace {

// As many as the kernel follows.
constexpr int kMaxLinks = 40;
constexpr size_t kMaxDirectories = 128;

// Resolves a path one name at a time. Taking on the user's ids instead would need CAP_SETUID, which
// the service does not have.
class PathWalker {
 public:
  PathWalker(int root, const std::string& path, const struct stat& origin)
      : root_(root), path_(path) {
    Prepend(path);
    NoteAuthor(origin);
  }

  absl::StatusOr<TargetFile> Open() {
    const absl::Status status = Walk();
    const struct stat found = CachedInfo(current());
    const bool is_own = status.ok() && author_ && found.st_uid == author_->st_uid;
    if (is_hidden_ && !is_own) return ErrnoError("cannot open " + path_, ENOENT);
    RETURN_IF_ERROR(status);
    if (!Permits(found, S_IROTH)) {
      return absl::PermissionDeniedError(
          "ignored " + path_ + ": user " + std::to_string(author_->st_uid) +
          ", who owns what links to it, may not read it. Make it readable with `chmod a+r`");
    }
    return OpenRegularFileByLink(AT_FDCWD, PathOfDescriptor(current()), path_);
  }

 private:
  int current() const { return opened_.empty() ? root_ : opened_.back().get(); }

  absl::Status Walk() {
    for (int links = 0; !names_.empty();) {
      const std::string name = std::move(names_.back());
      names_.pop_back();
      is_hidden_ |= !Permits(CachedInfo(current()), S_IXOTH);
      if (name == ".") continue;
      if (name == "..") {
        if (!opened_.empty()) opened_.pop_back();
        continue;
      }
      ScopedFd next(openat(current(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      struct stat info{};
      if (!next || fstat(next.get(), &info) != 0) return ErrnoError("cannot open " + path_);
      if (S_ISLNK(info.st_mode)) {
        NoteAuthor(info);
        RETURN_IF_ERROR(Follow(next));
        ++links;
      } else {
        opened_.push_back(std::move(next));
      }
      if (links > kMaxLinks || opened_.size() > kMaxDirectories) {
        return ErrnoError("cannot open " + path_, ELOOP);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Follow(const ScopedFd& link) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(link.get(), "", target.data(), target.size());
    if (size < 0) return ErrnoError("cannot open " + path_);
    target.resize(size);
    if (target.starts_with('/')) opened_.clear();
    Prepend(target);
    return absl::OkStatus();
  }

  void Prepend(const std::string& path) {
    const std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
    names_.insert(names_.end(), names.rbegin(), names.rend());
  }

  // profd's own user gains nothing through it.
  void NoteAuthor(const struct stat& file) {
    if (!author_ && file.st_uid != 0 && file.st_uid != geteuid()) author_ = file;
  }

  // `right` is one of the bits for others.
  bool Permits(const struct stat& file, mode_t right) const {
    if (!author_ || file.st_uid == author_->st_uid) return true;
    return (file.st_mode & (file.st_gid == author_->st_gid ? right << 3 : right)) != 0;
  }

  const int root_;
  const std::string& path_;
  // What is left of the path, the next name last.
  std::vector<std::string> names_;
  std::vector<ScopedFd> opened_;
  // The file or the link of the user who has chosen the path.
  std::optional<struct stat> author_;
  bool is_hidden_ = false;
};

}  // namespace

absl::StatusOr<TargetFile> OpenLinkedFile(const ObjectFile& file, int root,
                                          const std::string& path) {
  const std::shared_ptr<const ScopedFd> shared = ShareDescriptor(root);
  if (!*shared) return ErrnoError("cannot open " + path);
  // Any directory on the way may be another file system's, so the path stands in for its device.
  return FailIfStalled(IoKey::OfPath(path), path, [shared, path, origin = file.store().Info()] {
    return PathWalker(shared->get(), path, origin).Open();
  });
}

}  // namespace profd
