#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace profd {

// Finds an event that doubles another, from the records of one CPU's ring.
//
// A thread that starts during an attach may inherit its creator's event and then get one of its
// own, and the kernel does not tell which threads did. Their records give them away, by taking
// turns between events. The later event is always the one to close: every thread that has it
// inherited the earlier one too.
//
// A change of event is no proof until the old one comes back, because an exec hands the first
// thread's id to another thread.
class DoubleDetector {
 public:
  // Returns the id of an event that should be closed. The kernel's ids ascend with time.
  std::optional<uint64_t> Observe(pid_t tid, uint64_t event_id) {
    if (tid != tid_) turns_.clear();
    tid_ = tid;
    if (!turns_.empty() && turns_.back() == event_id) return std::nullopt;
    if (std::find(turns_.begin(), turns_.end(), event_id) == turns_.end()) {
      turns_.push_back(event_id);
      return std::nullopt;
    }
    const uint64_t later = std::max(turns_.back(), event_id);
    turns_.clear();
    return later;
  }

 private:
  pid_t tid_ = 0;
  // The events that wrote the latest run of records by one thread, in order of appearance.
  std::vector<uint64_t> turns_;
};

}  // namespace profd
