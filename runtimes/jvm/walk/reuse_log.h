#pragma once

#include <algorithm>

#include "symbolizer/unwind/frame_stepper.h"

namespace profd::jvm {

// Memory is read after the sample, so code or a method that is met for the first time may have come
// since, in the place of another. It is in doubt if the JVM may have freed any since the sample.
//
// The JVM counts a class as unloaded after it last runs and before its memory is reused, so that
// count tells for certain. Nothing counts code that is freed while its class lives. But the JVM
// frees much at once, so it shows when a witness, one that had just been running, is found gone.
class ReuseLog {
 public:
  // The young die first. Before a cache believes a new entry, it checks this many of its latest.
  static constexpr size_t kWitnesses = 32;

  // `live` must outlive it, and keep no copies: a count must be later than what it vouches for.
  explicit ReuseLog(const MemoryReader& live) : live_(live) {}

  // Takes a first count from this address, unless it is 0.
  void WatchUnloading(VirtualAddress counter);
  bool counts_unloading() const { return counter_ != 0; }

  // Counts once in a batch, so that an old unloading casts no doubt on later samples.
  void NoteSample(const LateMemory& program) {
    if (program.sample_time > counted_) Count(program);
  }
  // To be called after something new has been read. Returns a time that is no earlier.
  MonoTime NoteRead(const LateMemory& program);

  static bool IsRecent(MonoTime last_ran, const LateMemory& program) {
    return program.sample_time - last_ran <= std::chrono::seconds(1);
  }
  void NoteGone(MonoTime last_ran, const LateMemory& program);

  // `first_read` is when the code or the method was met.
  bool Doubts(MonoTime first_read, const LateMemory& program) const {
    return program.sample_time <= std::min(first_read, last_loss_);
  }

 private:
  // False if the JVM's counter cannot be read.
  bool Count(const LateMemory& program);

  const MemoryReader& live_;
  VirtualAddress counter_ = 0;
  // The JVM's starts at 0 too, so a first count of 0 vouches for all earlier samples.
  uint64_t unloaded_ = 0;
  MonoTime counted_ = MonoTime::min();
  MonoTime last_loss_ = MonoTime::min();
};

}  // namespace profd::jvm
