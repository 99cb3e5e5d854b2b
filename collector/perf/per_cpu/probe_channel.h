#pragma once

#include <vector>

#include "collector/perf/per_cpu/bpf_outputs.h"
#include "collector/perf/perf_event.h"

namespace profd {

// Joins what a tick probe has read with its sample. The BPF program runs just before the sample is
// written, and writes to the same ring, so the two are neighbours there.
class ProbeChannel {
 public:
  // As BpfOutputs::Open.
  absl::Status Open(const std::vector<CpuRing>& rings, TargetFilter& filter, bool reopen) {
    waiting_.resize(rings.size());
    return outputs_.Open(BpfOutputAttributes(), rings, filter, reopen);
  }
  bool is_open() const { return !waiting_.empty(); }

  // Whether a PERF_RECORD_SAMPLE holds a probe's data, and so is no sample.
  bool Take(size_t ring, const Record& record) {
    if (!outputs_.Wrote(ring, record)) return false;
    waiting_[ring].tid = record.origin().tid;
    waiting_[ring].data.assign(record.RawData().begin(), record.RawData().end());
    return true;
  }

  // The data for the ring's next sample, which is of that thread, or nothing. It lasts until the
  // next Take.
  Bytes Claim(size_t ring, pid_t tid) {
    const bool has_data = ring < waiting_.size() && std::exchange(waiting_[ring].tid, 0) == tid;
    return has_data ? Bytes(waiting_[ring].data) : Bytes();
  }

  // The ring has dropped records.
  void Forget(size_t ring) { Claim(ring, 0); }

  uint64_t Lost() const { return outputs_.Lost(); }

 private:
  struct Waiting {
    // The thread whose data waits for its sample, or 0.
    pid_t tid = 0;
    std::vector<uint8_t> data;
  };

  BpfOutputs outputs_{"outputs"};
  // By ring.
  std::vector<Waiting> waiting_;
};

}  // namespace profd
