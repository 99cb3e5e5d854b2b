#pragma once

#include <sys/ioctl.h>

#include "collector/perf/cpu_rings.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/record.h"

namespace profd {

// An event through which the BPF program writes to one CPU's ring.
class BpfOutput {
 public:
  // If false, errno says why.
  bool Open(const perf_event_attr& attributes, const CpuRing& ring) {
    ScopedFd event = OpenPerfEvent(attributes, /*tid=*/-1, ring.cpu);
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_ID, &id_) != 0 || !ring.Start(event)) {
      return false;
    }
    event_ = std::move(event);
    return true;
  }

  // Invalid until it is open.
  const ScopedFd& event() const { return event_; }
  bool Wrote(const Record& record) const { return event_ && record.event_id() == id_; }
  uint64_t Lost() const { return event_ ? ReadTotals(event_).lost_records : 0; }

 private:
  ScopedFd event_;
  uint64_t id_ = 0;
};

}  // namespace profd
