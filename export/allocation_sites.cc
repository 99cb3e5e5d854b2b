#include "export/allocation_sites.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "export/allocator_frames.h"
#include "profile/shown_stacks.h"
#include "profile/weight.h"

namespace profd {
namespace {

class SiteFinder {
 public:
  explicit SiteFinder(const v1::Profile& profile)
      : profile_(profile), stacks_(profile), allocators_(FindAllocators(profile)) {
    for (const ShownStacks::Group& group : stacks_.groups()) sites_.push_back(SiteOf(group));
  }

  const v1::SourceFrame& SiteOfSample(int sample) const { return sites_[stacks_.GroupOf(sample)]; }

 private:
  v1::SourceFrame SiteOf(const ShownStacks::Group& group) const {
    const bool wants_managed = profile_.header().kind() == v1::KIND_CLASS_ALLOC;
    const v1::SourceFrame* nearest = nullptr;
    const v1::SourceFrame* outermost = nullptr;
    for (uint32_t stack = group.stack; stack != 0; stack = stacks_.CallerOf(stack)) {
      for (const v1::SourceFrame& frame : LocationOf(stack).frames()) {
        outermost = &frame;
        if (allocators_[frame.function()]) continue;
        const auto kind = profile_.functions(frame.function()).kind();
        if (!wants_managed || kind == v1::Function::MANAGED) return frame;
        if (nearest == nullptr) nearest = &frame;
      }
    }
    if (nearest != nullptr) return *nearest;
    if (outermost != nullptr && !group.truncated) return *outermost;
    v1::SourceFrame tag;
    tag.set_function(
        stacks_.FunctionOfTag(outermost != nullptr ? Tags::kTruncated : *group.exit_frame));
    return tag;
  }

  const v1::Location& LocationOf(uint32_t stack) const {
    return profile_.locations(stacks_.LocationOf(stack));
  }

  const v1::Profile& profile_;
  ShownStacks stacks_;
  // By function.
  std::vector<bool> allocators_;
  // By group.
  std::vector<v1::SourceFrame> sites_;
};

uint64_t TrackedFrom(const v1::Header& header) {
  return std::max(header.start_ns(), header.allocations().tracked_since_ns());
}

}  // namespace

bool AllocationSite::KeepsGrowing() const {
  constexpr uint64_t kFewestSamples = 8;
  if (estimate.samples < kFewestSamples || estimate.bytes == 0) return false;
  for (size_t i = 0; i < history.size(); i += 2) {
    if ((history[i] + history[i + 1]) * 16 < estimate.samples) return false;
  }
  return true;
}

std::vector<AllocationSite> FindAllocationSites(const v1::Profile& profile) {
  const SiteFinder finder(profile);
  const uint64_t from = TrackedFrom(profile.header());
  const size_t parts = AllocationSite().history.size();
  const uint64_t part_ns = TrackedNanos(profile.header()) / parts + 1;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, size_t> positions;
  std::vector<AllocationSite> sites;
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.bytes_size(); ++i) {
    const v1::SourceFrame& frame = finder.SiteOfSample(i);
    const auto [position, added] =
        positions.try_emplace({frame.function(), frame.file(), frame.line()}, sites.size());
    if (added) sites.push_back({frame.function(), frame.file(), frame.line()});
    AllocationSite& site = sites[position->second];
    site.estimate.Add(samples, i);
    const uint64_t part = (std::max(samples.time_ns(i), from) - from) / part_ns;
    ++site.history[std::min(part, parts - 1)];
  }
  std::ranges::sort(sites, {}, [](const AllocationSite& site) {
    return std::tuple(~site.estimate.bytes, site.function, site.line);
  });
  return sites;
}

uint64_t TrackedNanos(const v1::Header& header) {
  const uint64_t stopped = header.allocations().stopped_ns();
  const uint64_t until = stopped == 0 ? header.end_ns() : std::min(stopped, header.end_ns());
  return until - std::min(until, TrackedFrom(header));
}

}  // namespace profd
