#pragma once

#include <sys/ioctl.h>

#include <utility>

#include "collector/perf/perf_event.h"
#include "collector/perf/ring/cpu_rings.h"
#include "collector/perf/ring/record.h"

namespace profd {

// An event through which the BPF program writes to one CPU's ring.
class BpfOutput {
 public:
  // It takes the place of any earlier event, whose records may still be in the ring. If false,
  // errno says why.
  bool Open(const perf_event_attr& attributes, const CpuRing& ring) {
    ScopedFd event = OpenPerfEvent(attributes, /*tid=*/-1, ring.cpu);
    uint64_t id = 0;
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0 || !ring.Start(event)) {
      return false;
    }
    lost_by_earlier_ = Lost();
    earlier_id_ = std::exchange(id_, id);
    event_ = std::move(event);
    return true;
  }

  // Invalid until it is open.
  const ScopedFd& event() const { return event_; }
  bool Wrote(const Record& record) const {
    return record.event_id() == id_ || record.event_id() == earlier_id_;
  }
  uint64_t Lost() const {
    return lost_by_earlier_ + (event_ ? ReadTotals(event_).lost_records : 0);
  }

 private:
  ScopedFd event_;
  // No event has the id 0.
  uint64_t id_ = 0;
  uint64_t earlier_id_ = 0;
  uint64_t lost_by_earlier_ = 0;
};

}  // namespace profd
