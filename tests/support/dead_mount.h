#pragma once

#include <fcntl.h>
#include <sys/mount.h>

#include <string>

#include "base/io/scoped_fd.h"

namespace profd::testing {

// A FUSE file system whose server never answers. It is attached to no directory, so only calls that
// start from `root` reach it.
class DeadMount {
 public:
  static constexpr char kNeeds[] = "needs root and /dev/fuse";

  DeadMount() {
    const ScopedFd context(fsopen("fuse", FSOPEN_CLOEXEC));
    const auto set = [&](const char* key, const std::string& value) {
      fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0);
    };
    set("fd", std::to_string(server_.get()));
    set("rootmode", "40000");
    set("user_id", "0");
    set("group_id", "0");
    fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0);
    root_.Reset(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
  }
  ~DeadMount() { Abort(); }

  // Negative if it could not be made.
  int root() const { return root_.get(); }
  // Makes the calls that wait fail, and all later ones.
  void Abort() { server_.Reset(); }

 private:
  ScopedFd server_{open("/dev/fuse", O_RDWR | O_CLOEXEC)};
  ScopedFd root_;
};

}  // namespace profd::testing
