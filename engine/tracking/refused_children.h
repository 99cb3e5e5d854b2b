#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "collector/sampler.h"
#include "engine/quota/quota.h"

namespace profd {

// The children that there was no room to follow. The kernel still samples them, and each sample
// counts as a loss of the share that was full. Owned by the ingest thread.
class RefusedChildren {
 public:
  explicit RefusedChildren(Sampler& sampler) : sampler_(sampler) {}

  void Add(pid_t pid, std::shared_ptr<Quota> quota);
  // Adds `child` if `parent` is listed, and returns whether it was.
  bool Inherit(pid_t parent, pid_t child);
  void Remove(pid_t pid) { quotas_.erase(pid); }
  bool Contains(pid_t pid) const { return quotas_.contains(pid); }

  // Counts the loss of a sample if the process is listed, and returns whether it was.
  bool DropSample(pid_t pid);

 private:
  Sampler& sampler_;
  absl::flat_hash_map<pid_t, std::shared_ptr<Quota>> quotas_;
};

}  // namespace profd
