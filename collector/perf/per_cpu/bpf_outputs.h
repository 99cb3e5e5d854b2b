#pragma once

#include <string>
#include <vector>

#include "collector/perf/per_cpu/target_filter.h"
#include "collector/perf/ring/cpu_rings.h"

namespace profd {

// The events, one for each ring, through which the BPF program writes one kind of record.
class BpfOutputs {
 public:
  // The program looks them up in the map of this name.
  explicit BpfOutputs(std::string map) : map_(std::move(map)) {}

  // Gives an event to each online CPU that has none, or with `reopen` to all of them. It goes on
  // after a failure.
  absl::Status Open(const perf_event_attr& attributes, const std::vector<CpuRing>& rings,
                    TargetFilter& filter, bool reopen);
  void Close(const std::vector<CpuRing>& rings, TargetFilter& filter);

  // It knows the records of a ring's last two events, since those of one that is closed may remain.
  bool Wrote(size_t ring, const Record& record) const {
    return ring < outputs_.size() && (record.event_id() == outputs_[ring].event.id ||
                                      record.event_id() == outputs_[ring].earlier_id);
  }

  uint64_t Lost() const;

 private:
  struct Output {
    StartedEvent event;
    uint64_t earlier_id = 0;
  };

  std::string map_;
  std::vector<Output> outputs_;
  uint64_t lost_by_closed_events_ = 0;
};

}  // namespace profd
