#pragma once

#include <vector>

#include "collector/perf/per_cpu/bpf_output.h"
#include "collector/perf/per_cpu/target_filter.h"
#include "collector/sampler.h"

namespace profd {

// The events through which the BPF program writes samples whose stacks are short. Most are, so a
// ring holds several times as many, and wakes the daemon that much less often.
class ShortCopies {
 public:
  // Offers the program those that are shorter than the configured copy. Any that the kernel refuses
  // is left out, and its samples are written at full size. `reopen` replaces those that are open.
  void Configure(const SamplerConfig& config, const std::vector<CpuRing>& sample_rings,
                 TargetFilter& filter, bool reopen);

  // Whether one of these events wrote the sample.
  bool Wrote(size_t ring, const Record& record) const;
  uint64_t Lost() const;

 private:
  // By ring, and then by size.
  std::vector<BpfOutput> outputs_;
};

}  // namespace profd
