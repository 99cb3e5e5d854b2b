#pragma once

#include <sys/types.h>

#include <optional>

#include "collector/proc/proc_dir.h"

namespace profd {

struct Owner {
  uid_t user = 0;
  gid_t group = 0;

  bool operator==(const Owner&) const = default;
};

// The credentials that are enough to inspect a process, by the rules of ptrace(2). Empty if that
// takes a capability: the process has mixed ids or capabilities, is not dumpable, or is in another
// user namespace. Also empty if it has gone.
std::optional<Owner> OwnerOf(const ProcDir& process);

}  // namespace profd
