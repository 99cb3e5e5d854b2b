#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <memory>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// What the blocks from one place have in common.
struct BlockOrigin {
  SampleContext context;
  std::vector<StoredFrame> frames;
  WalkEnd end = WalkEnd::kComplete;

  bool operator==(const BlockOrigin&) const = default;
};

struct LiveBlock {
  MonoTime time;
  Allocation allocation;
  std::shared_ptr<const BlockOrigin> site;
};

// The sampled blocks of one process that have not been freed. They never age out.
// Owned by the ingest thread.
class LiveAllocations {
 public:
  // Far more than the hooks can follow, so only a process that forges their records reaches it.
  static constexpr size_t kMaxBlocks = size_t{1} << 22;

  // False if there is no room.
  bool Add(const NewSample& sample);
  void Free(VirtualAddress address);
  void Clear() { *this = LiveAllocations(); }

  // Appends those that were allocated in the window. The copies may go to any thread.
  void CopyTo(std::vector<LiveBlock>& blocks, TimeRange window) const;

  uint64_t bytes() const { return bytes_; }
  size_t site_count() const { return sites_.size(); }

 private:
  using Site = std::shared_ptr<const BlockOrigin>;

  // Both also take a plain pointer, so that looking a site up allocates nothing.
  struct SiteHash {
    using is_transparent = void;
    size_t operator()(const auto& site) const { return absl::HashOf(site->context, site->frames); }
  };
  struct SiteEqual {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const { return *a == *b; }
  };

  const Site& Intern(const NewSample& sample);

  absl::flat_hash_map<VirtualAddress, LiveBlock> blocks_;
  absl::flat_hash_set<Site, SiteHash, SiteEqual> sites_;
  size_t next_sweep_ = 0;
  BlockOrigin sought_;
  uint64_t bytes_ = 0;
};

// The blocks as a store would hold them.
Snapshot SnapshotOf(std::vector<LiveBlock> blocks);

}  // namespace profd
