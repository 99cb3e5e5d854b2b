#include "collector/perf/short_copies.h"

#include <algorithm>

#include "collector/perf/filter_settings.h"
#include "collector/perf/perf_event.h"

namespace profd {

void ShortCopies::Configure(const SamplerConfig& config, const std::vector<CpuRing>& sample_rings,
                            TargetFilter& filter) {
  outputs_.resize(sample_rings.size() * kShortCopies);
  for (size_t index = 0; index < outputs_.size(); ++index) {
    BpfOutput& output = outputs_[index];
    const CpuRing& ring = sample_rings[index / kShortCopies];
    const size_t size = index % kShortCopies;
    SamplerConfig shorter = config;
    shorter.stack_copy_bytes = kShortestCopy << size;
    if (shorter.stack_copy_bytes >= config.stack_copy_bytes) {
      filter.RemoveShortCopy(size, ring.cpu);
      continue;
    }
    if (output.event() || output.Open(BpfSampleAttributes(shorter), ring)) {
      filter.SetShortCopy(size, ring.cpu, output.event());
    }
  }
}

bool ShortCopies::Wrote(size_t ring, const Record& record) const {
  return !outputs_.empty() &&
         std::ranges::any_of(std::span(outputs_).subspan(ring * kShortCopies, kShortCopies),
                             [&](const BpfOutput& output) { return output.Wrote(record); });
}

uint64_t ShortCopies::Lost() const {
  uint64_t lost = 0;
  for (const BpfOutput& output : outputs_) lost += output.Lost();
  return lost;
}

}  // namespace profd
