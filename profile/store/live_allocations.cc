#include "profile/store/live_allocations.h"

#include <algorithm>

namespace profd {

bool LiveAllocations::Add(const NewSample& sample) {
  const Allocation& allocation = *sample.allocation;
  Free(allocation.address);
  if (blocks_.size() == kMaxBlocks) return false;
  blocks_.emplace(allocation.address, LiveBlock{sample.time, allocation, Intern(sample)});
  bytes_ += allocation.bytes;
  return true;
}

void LiveAllocations::Free(VirtualAddress address) {
  const auto block = blocks_.find(address);
  if (block == blocks_.end()) return;
  bytes_ -= block->second.allocation.bytes;
  blocks_.erase(block);
}

const LiveAllocations::Site& LiveAllocations::Intern(const NewSample& sample) {
  sought_.context = sample.context;
  sought_.frames.assign(sample.frames.begin(), sample.frames.end());
  sought_.end = sample.end;
  if (const auto known = sites_.find(&sought_); known != sites_.end()) return *known;
  // A site with no block is likely to get one again soon, so such sites are dropped only in bulk.
  if (sites_.size() >= next_sweep_) {
    absl::erase_if(sites_, [](const Site& site) { return site.use_count() == 1; });
    next_sweep_ = 2 * sites_.size() + 1024;
  }
  return *sites_.insert(std::make_shared<const BlockOrigin>(sought_)).first;
}

void LiveAllocations::CopyTo(std::vector<LiveBlock>& blocks, TimeRange window) const {
  for (const auto& [address, block] : blocks_) {
    if (window.Contains(block.time)) blocks.push_back(block);
  }
}

Snapshot SnapshotOf(std::vector<LiveBlock> blocks) {
  constexpr size_t kSegmentSamples = size_t{1} << 20;
  std::ranges::sort(blocks, {}, &LiveBlock::time);
  Snapshot snapshot;
  SegmentWriter writer;
  for (const LiveBlock& block : blocks) {
    writer.Add(
        {block.site->context, block.time, block.site->frames, block.site->end, block.allocation});
    if (writer.segment().samples.size() < kSegmentSamples && &block != &blocks.back()) continue;
    snapshot.push_back(std::make_shared<const Segment>(writer.segment()));
    writer.Reset();
  }
  return snapshot;
}

}  // namespace profd
