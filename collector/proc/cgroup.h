#pragma once

#include <string>
#include <string_view>

#include "collector/proc/proc_dir.h"

namespace profd {

// A process's place in the tree of control groups.
struct Cgroup {
  // Such as "/system.slice/redis.service". Empty if it is unknown.
  std::string path;

  static Cgroup Of(const ProcDir& process);
  // From the text of /proc/PID/cgroup. With version 1, it takes systemd's tree.
  static Cgroup Parse(std::string_view text);

  // The innermost systemd service or scope, or "".
  std::string Unit() const;
  // The first 12 digits of the id from Docker, containerd, CRI-O or Podman, or the name from LXC or
  // systemd-nspawn, or "".
  std::string Container() const;

  bool IsWithin(std::string_view ancestor) const;
  // Whether it is in this unit or slice, at any depth. `name` may lack ".service".
  bool IsInUnit(std::string_view name) const;
};

}  // namespace profd
