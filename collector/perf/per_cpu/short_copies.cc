#include "collector/perf/per_cpu/short_copies.h"

#include <algorithm>

#include "collector/perf/per_cpu/filter_settings.h"
#include "collector/perf/perf_event.h"

namespace profd {

void ShortCopies::Configure(const SamplerConfig& config, const std::vector<CpuRing>& sample_rings,
                            TargetFilter& filter, bool reopen) {
  outputs_.resize(sample_rings.size() * kShortCopies);
  for (size_t index = 0; index < outputs_.size(); ++index) {
    BpfOutput& output = outputs_[index];
    const CpuRing& ring = sample_rings[index / kShortCopies];
    const size_t size = index % kShortCopies;
    SamplerConfig shorter = config;
    shorter.stack_copy_bytes = kShortestCopy << size;
    const bool is_useful = shorter.stack_copy_bytes < config.stack_copy_bytes;
    if (output.event() ? reopen : is_useful) output.Open(BpfSampleAttributes(shorter), ring);
    if (is_useful && output.event()) {
      filter.SetShortCopy(size, ring.cpu, output.event());
    } else {
      filter.RemoveShortCopy(size, ring.cpu);
    }
  }
}

bool ShortCopies::Wrote(size_t ring, const Record& record) const {
  return ring * kShortCopies < outputs_.size() &&
         std::ranges::any_of(
             std::span(outputs_).subspan(ring * kShortCopies, kShortCopies),
             [&](const BpfOutput& output) { return output.Wrote(record); });
}

uint64_t ShortCopies::Lost() const {
  uint64_t lost = 0;
  for (const BpfOutput& output : outputs_) lost += output.Lost();
  return lost;
}

}  // namespace profd
