#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/target_file.h"

namespace profd {

// The id of the mount that a descriptor keeps busy, or 0. It never asks a file server.
uint64_t MountOf(int fd);

// The mounts that nobody could unmount anyway: those of / and /usr, as profd and init see them, and
// the kernel's own for memfds. Thread-safe.
class LastingMounts {
 public:
  LastingMounts();

  bool Hold(int fd) const;

  // The same file through one of these mounts, if it is at `path` there. Otherwise none.
  TargetFile Reopen(const TargetFile& file, const std::string& path) const;

 private:
  std::vector<uint64_t> ids_;
};

}  // namespace profd
