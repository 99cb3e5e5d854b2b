#pragma once

#include <mutex>
#include <optional>

#include "base/clock.h"
#include "base/memory_reader.h"
#include "symbolizer/unwind/frame.h"

namespace profd {

// What a walk can see of a program beyond the copy of its stack.
struct LateMemory {
  const MemoryReader& memory;
  MonoTime sample_time;
  // What `memory` gives is no older than this.
  MonoTime read_after;
};

// Takes a walk through the generated code of one program, by what its runtime knows of that code.
// A walk holds mutex() from its first step here to its end.
class FrameStepper {
 public:
  struct Result {
    // What the stack has in place of the frame's address. 0 keeps the address.
    uint64_t stand_in = 0;
    // Empty if the frame is now the caller's.
    std::optional<WalkEnd> end;
  };

  // Empty if the code is not the runtime's. The frame is then unchanged, and the usual rules apply.
  virtual std::optional<Result> Step(const LateMemory& program, FrameSite site, Frame& frame) = 0;

  std::mutex& mutex() const { return mutex_; }

 protected:
  ~FrameStepper() = default;

 private:
  mutable std::mutex mutex_;
};

}  // namespace profd
