#pragma once

#include <vector>

#include "collector/perf/per_cpu/bpf_output.h"
#include "collector/perf/per_cpu/target_filter.h"

namespace profd {

// Joins what a tick probe has read with its sample. The BPF program runs just before the sample is
// written, and writes to the same ring, so the two are neighbours there.
class ProbeChannel {
 public:
  // Does nothing if it is open already.
  absl::Status Open(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);
  // If it is open, gives every CPU a new event.
  void Reopen(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);

  // Whether a PERF_RECORD_SAMPLE holds a probe's data, and so is no sample.
  bool Take(size_t ring, const Record& record);
  // Adds its probe's data, if it has any. That lasts until the next Take.
  SampleEvent Complete(size_t ring, SampleEvent sample);
  // The ring has dropped records.
  void Forget(size_t ring);

  uint64_t Lost() const;

 private:
  struct Output {
    BpfOutput writer;
    // The thread whose data waits for its sample, or 0.
    pid_t tid = 0;
    TickData data{};
  };

  absl::Status OpenAll(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);

  std::vector<Output> outputs_;
  bool is_open_ = false;
};

}  // namespace profd
