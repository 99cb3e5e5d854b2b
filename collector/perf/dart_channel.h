#pragma once

#include <vector>

#include "collector/perf/bpf_output.h"
#include "collector/perf/target_filter.h"

namespace profd {

// Joins the words that the BPF program reads from a Dart thread with their sample. The program runs
// just before the sample is written, and writes to the same ring, so the two are neighbours there.
class DartChannel {
 public:
  // Does nothing if it is open already.
  absl::Status Open(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);
  // If it is open, gives every CPU a new event.
  void Reopen(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);

  // Whether a PERF_RECORD_SAMPLE holds words, and so is no sample.
  bool Take(size_t ring, const Record& record);
  // Adds its words, if it has any. They last until the next Take.
  SampleEvent Complete(size_t ring, SampleEvent sample);
  // The ring has dropped records.
  void Forget(size_t ring);

  uint64_t Lost() const;

 private:
  struct Output {
    BpfOutput writer;
    // The thread whose words wait for their sample, or 0.
    pid_t tid = 0;
    DartThreadWords words{};
  };

  absl::Status OpenAll(const std::vector<CpuRing>& sample_rings, TargetFilter& filter);

  std::vector<Output> outputs_;
  bool is_open_ = false;
};

}  // namespace profd
