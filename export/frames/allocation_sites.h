#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "export/frames/measure.h"
#include "proto/profile.pb.h"

namespace profd {

// A line that asked for memory, as FrameTree::Group::site defines it.
struct AllocationSite {
  uint32_t function = 0;
  uint32_t file = 0;
  uint32_t line = 0;
  Measure measure;
  // Its samples by when they were allocated, in equal parts of the time that was tracked. By bytes,
  // the one large block of a growing array would hide the many small ones.
  std::array<uint64_t, 8> history{};

  // Of a site's live blocks: true if they date from all through that time. Blocks that are soon
  // freed are all recent, and those of a start-up are all old.
  bool KeepsGrowing() const;
};

// Largest first.
std::vector<AllocationSite> FindAllocationSites(const v1::Profile& profile);

// The part of the window in which allocations were tracked.
uint64_t TrackedNanos(const v1::Header& header);

}  // namespace profd
