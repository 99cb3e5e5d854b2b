#pragma once

#include <algorithm>
#include <deque>

#include "symbolizer/unwind/frame_stepper.h"

namespace profd::jvm {

// Memory is read after the sample, so what lies at an address may have come since. This remembers
// where something that had just been running was found gone, and so which samples are in doubt.
class ReuseLog {
 public:
  // `last_ran` is the time of the last sample in what was there.
  void NoteGone(AddressRange range, MonoTime last_ran, const LateMemory& program) {
    if (program.sample_time - last_ran > kRecent) return;
    const MonoTime noticed = std::max(program.read_after, program.sample_time);
    while (!gone_.empty() && (gone_.size() >= kMaxEntries || noticed - gone_[0].until > kRecent)) {
      gone_.pop_front();
    }
    gone_.push_back({range, noticed + kLongestRead});
  }

  // Samples up to this time may have been in something else.
  MonoTime DoubtedUntil(AddressRange range) const {
    MonoTime until = MonoTime::min();
    for (const Entry& entry : gone_) {
      if (entry.range.Overlaps(range)) until = std::max(until, entry.until);
    }
    return until;
  }

 private:
  static constexpr Duration kRecent = std::chrono::seconds(1);
  // From the start of a batch of samples to a read for one of them.
  static constexpr Duration kLongestRead = std::chrono::milliseconds(20);
  static constexpr size_t kMaxEntries = 1024;

  struct Entry {
    AddressRange range;
    MonoTime until;
  };

  std::deque<Entry> gone_;
};

}  // namespace profd::jvm
