#pragma once

#include <vector>

#include "profile/store/stored_frame.h"
#include "runtimes/python/probe.h"

namespace profd::python {

// The Python frames of one thread at one instant, the innermost first.
struct Chain {
  // One call of the interpreter's loop, which runs one frame or several.
  struct Activation {
    // Its frames are those before this index that no earlier activation has.
    size_t end = 0;
    // An address in its C frame. 0 if none is known.
    VirtualAddress anchor = 0;
    bool is_sound = true;
  };

  std::vector<StoredFrame> frames;
  std::vector<Activation> activations;
  PythonEnd end = kPythonBroken;
};

}  // namespace profd::python
