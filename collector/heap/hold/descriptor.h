#pragma once

#include <sys/types.h>

#include "collector/proc/proc_dir.h"

namespace profd {

// What decides how a call on one of a process's descriptors takes to being interrupted.
struct Descriptor {
  enum Kind : uint8_t {
    // A file or a socket of messages: a transfer is whole, or does not happen.
    kWhole,
    // A pipe, a terminal or a socket of bytes: a write ends early, and a read gives what there is
    // anyway.
    kStream,
    // Such as /dev/zero or /dev/urandom: a read ends early.
    kEndless,
  };

  Kind kind = kWhole;
  bool blocks = true;
  // Whether it is a socket with a timeout or a low-water mark, or that cannot be told.
  bool has_limit = false;

  static Descriptor Of(const ProcDir& process, int descriptor);
};

}  // namespace profd
