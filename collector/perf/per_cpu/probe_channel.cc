#include "collector/perf/per_cpu/probe_channel.h"

#include "collector/perf/perf_event.h"

namespace profd {

absl::Status ProbeChannel::Open(const std::vector<CpuRing>& sample_rings, TargetFilter& filter) {
  if (!is_open_) RETURN_IF_ERROR(OpenAll(sample_rings, filter));
  is_open_ = true;
  return absl::OkStatus();
}

void ProbeChannel::Reopen(const std::vector<CpuRing>& sample_rings, TargetFilter& filter) {
  // A sample without its probe's data counts as a lost tag.
  if (is_open_) OpenAll(sample_rings, filter).IgnoreError();
}

absl::Status ProbeChannel::OpenAll(const std::vector<CpuRing>& sample_rings, TargetFilter& filter) {
  outputs_.resize(sample_rings.size());
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const CpuRing& ring = sample_rings[index];
    BpfOutput& writer = outputs_[index].writer;
    const bool is_set =
        writer.Open(BpfOutputAttributes(), ring) && filter.SetOutput(ring.cpu, writer.event());
    if (!is_set && errno != kCpuIsOffline)
      return ErrnoError("cannot open the BPF program's output");
  }
  return absl::OkStatus();
}

bool ProbeChannel::Take(size_t ring, const Record& record) {
  if (ring >= outputs_.size() || !outputs_[ring].writer.Wrote(record)) return false;
  outputs_[ring].tid = record.origin().tid;
  outputs_[ring].data = ByteReader(record.RawData()).Read<TickData>();
  return true;
}

SampleEvent ProbeChannel::Complete(size_t ring, SampleEvent sample) {
  if (ring < outputs_.size() && outputs_[ring].tid == sample.origin.tid) {
    sample.probe = &outputs_[ring].data;
  }
  Forget(ring);
  return sample;
}

void ProbeChannel::Forget(size_t ring) {
  if (ring < outputs_.size()) outputs_[ring].tid = 0;
}

uint64_t ProbeChannel::Lost() const {
  uint64_t lost = 0;
  for (const Output& output : outputs_) lost += output.writer.Lost();
  return lost;
}

}  // namespace profd
