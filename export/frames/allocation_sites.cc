#include "export/frames/allocation_sites.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "export/frames/frame_tree.h"

namespace profd {
namespace {

uint64_t TrackedFrom(const v1::Header& header) {
  return std::max(header.start_ns(), header.allocations().tracked_since_ns());
}

}  // namespace

bool AllocationSite::KeepsGrowing() const {
  constexpr uint64_t kFewestSamples = 8;
  if (measure.samples < kFewestSamples || measure.weight == 0) return false;
  for (size_t i = 0; i < history.size(); i += 2) {
    if ((history[i] + history[i + 1]) * 16 < measure.samples) return false;
  }
  return true;
}

std::vector<AllocationSite> FindAllocationSites(const v1::Profile& profile) {
  const FrameTree tree = BuildFrameTree(profile);
  const uint64_t from = TrackedFrom(profile.header());
  const size_t parts = AllocationSite().history.size();
  const uint64_t part_ns = TrackedNanos(profile.header()) / parts + 1;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, size_t> positions;
  std::vector<AllocationSite> sites;
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.bytes_size(); ++i) {
    const FrameTree::Frame& frame = tree.FrameAt(tree.groups[tree.group_of_sample[i]].site);
    const auto [position, added] =
        positions.try_emplace({frame.function, frame.file, frame.line}, sites.size());
    if (added) sites.push_back({frame.function, frame.file, frame.line});
    AllocationSite& site = sites[position->second];
    site.measure += MeasureOf(profile, i);
    const uint64_t part = (std::max(samples.time_ns(i), from) - from) / part_ns;
    ++site.history[std::min(part, parts - 1)];
  }
  std::ranges::sort(sites, {}, [](const AllocationSite& site) {
    return std::tuple(~site.measure.weight, site.function, site.line);
  });
  return sites;
}

uint64_t TrackedNanos(const v1::Header& header) {
  const uint64_t stopped = header.allocations().stopped_ns();
  const uint64_t until = stopped == 0 ? header.end_ns() : std::min(stopped, header.end_ns());
  return until - std::min(until, TrackedFrom(header));
}

}  // namespace profd
