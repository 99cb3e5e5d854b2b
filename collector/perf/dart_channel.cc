#include "collector/perf/dart_channel.h"

#include "collector/perf/perf_event.h"

namespace profd {

absl::Status DartChannel::Open(const std::vector<CpuRing>& sample_rings, TargetFilter& filter) {
  while (outputs_.size() < sample_rings.size()) {
    const CpuRing& ring = sample_rings[outputs_.size()];
    Output output;
    if (!output.writer.Open(BpfOutputAttributes(), ring) ||
        !filter.SetOutput(ring.cpu, output.writer.event())) {
      return ErrnoError("cannot open the BPF program's output");
    }
    outputs_.push_back(std::move(output));
  }
  return absl::OkStatus();
}

bool DartChannel::Take(size_t ring, const Record& record) {
  if (ring >= outputs_.size() || !outputs_[ring].writer.Wrote(record)) return false;
  outputs_[ring].tid = record.origin().tid;
  outputs_[ring].words = ByteReader(record.RawData()).Read<DartThreadWords>();
  return true;
}

SampleEvent DartChannel::Complete(size_t ring, SampleEvent sample) {
  if (ring < outputs_.size() && outputs_[ring].tid == sample.origin.tid) {
    sample.dart = &outputs_[ring].words;
  }
  Forget(ring);
  return sample;
}

void DartChannel::Forget(size_t ring) {
  if (ring < outputs_.size()) outputs_[ring].tid = 0;
}

uint64_t DartChannel::Lost() const {
  uint64_t lost = 0;
  for (const Output& output : outputs_) lost += output.writer.Lost();
  return lost;
}

}  // namespace profd
