#include "collector/perf/per_cpu/bpf_outputs.h"

#include "collector/perf/perf_event.h"

namespace profd {
namespace {

uint64_t LostBy(const StartedEvent& event) {
  return event.fd ? ReadTotals(event.fd).lost_records : 0;
}

}  // namespace

absl::Status BpfOutputs::Open(const perf_event_attr& attributes, const std::vector<CpuRing>& rings,
                              TargetFilter& filter, bool reopen) {
  absl::Status status;
  outputs_.resize(rings.size());
  for (size_t ring = 0; ring < rings.size(); ++ring) {
    auto& [event, earlier_id] = outputs_[ring];
    if (event.fd && !reopen) continue;
    std::optional<StartedEvent> opened = rings[ring].Open(attributes, /*tid=*/-1);
    if (opened && filter.SetOutput(map_, rings[ring].cpu, opened->fd)) {
      lost_by_closed_events_ += LostBy(event);
      earlier_id = std::exchange(event, *std::move(opened)).id;
    } else if (errno != kCpuIsOffline) {
      status.Update(ErrnoError("cannot open the BPF program's output"));
    }
  }
  return status;
}

void BpfOutputs::Close(const std::vector<CpuRing>& rings, TargetFilter& filter) {
  for (size_t ring = 0; ring < outputs_.size(); ++ring) {
    filter.RemoveOutput(map_, rings[ring].cpu);
    lost_by_closed_events_ += LostBy(outputs_[ring].event);
    outputs_[ring].event.fd.Reset();
  }
}

uint64_t BpfOutputs::Lost() const {
  uint64_t lost = lost_by_closed_events_;
  for (const Output& output : outputs_) lost += LostBy(output.event);
  return lost;
}

}  // namespace profd
