#pragma once

#include <algorithm>

#include "symbolizer/unwind/frame_stepper.h"

namespace profd::jvm {

// Memory is read after the sample, so code or a method that is met for the first time may have come
// since, in the place of another. The JVM frees many of them at once. So when one that had just
// been running is found gone, all that are new in the same batch of samples are in doubt.
class ReuseLog {
 public:
  // The young die first. Before a cache believes a new entry, it checks this many of its latest.
  static constexpr size_t kWitnesses = 32;

  // No read so far was later than this.
  static MonoTime TimeOfRead(const LateMemory& program) {
    return std::max({program.read_after, program.sample_time, Now()});
  }

  static bool IsRecent(MonoTime last_ran, const LateMemory& program) {
    return program.sample_time - last_ran <= std::chrono::seconds(1);
  }

  void NoteGone(MonoTime last_ran, const LateMemory& program) {
    if (IsRecent(last_ran, program)) last_loss_ = std::max(last_loss_, TimeOfRead(program));
  }

  // `first_read` is when the code or the method was met.
  bool Doubts(MonoTime first_read, const LateMemory& program) const {
    return program.sample_time <= std::min(first_read, last_loss_);
  }

 private:
  MonoTime last_loss_ = MonoTime::min();
};

}  // namespace profd::jvm
