#include "symbolizer/release/lasting_mounts.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>

namespace profd {
namespace {

// A service has a mount namespace of its own, and its targets' files are in init's.
constexpr std::array kRoots = {"/", "/proc/1/root"};

}  // namespace

uint64_t MountOf(int fd) {
  // The id always comes along, and FUSE refuses other users any field that they ask for.
  struct statx info{};
  statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, /*mask=*/0, &info);
  return info.stx_mnt_id;
}

LastingMounts::LastingMounts() {
  const auto add = [&](const ScopedFd& file) {
    if (file) ids_.push_back(MountOf(file.get()));
  };
  add(ScopedFd(memfd_create("profd-mount", MFD_CLOEXEC)));
  for (const std::string root : kRoots) {
    add(ScopedFd(open(root.c_str(), O_PATH | O_CLOEXEC)));
    add(ScopedFd(open((root + "/usr").c_str(), O_PATH | O_CLOEXEC)));
  }
}

bool LastingMounts::Hold(int fd) const { return std::ranges::count(ids_, MountOf(fd)) > 0; }

TargetFile LastingMounts::Reopen(const TargetFile& file, const std::string& path) const {
  const struct stat wanted = file.Info();
  for (const char* name : kRoots) {
    const ScopedFd root(open(name, O_PATH | O_CLOEXEC));
    const TargetFile found = OpenRegularFileIn(root.get(), path).value_or(TargetFile());
    const struct stat info = found.Info();
    if (found && info.st_dev == wanted.st_dev && info.st_ino == wanted.st_ino && Hold(found.fd())) {
      return found;
    }
  }
  return {};
}

}  // namespace profd
