#include "engine/tracking/refused_children.h"

namespace profd {
namespace {

// With those that are followed, these leave room in the BPF filter.
constexpr size_t kMaxRefused = 16384;

}  // namespace

void RefusedChildren::Add(pid_t pid, std::shared_ptr<Quota> quota) {
  quota->Note(Excess::kProcesses);
  if (quotas_.size() >= kMaxRefused) {
    for (const auto& [unfollowed, its_quota] : quotas_) sampler_.Release(unfollowed);
    quotas_.clear();
  }
  quotas_[pid] = std::move(quota);
}

bool RefusedChildren::Inherit(pid_t parent, pid_t child) {
  const auto refused = quotas_.find(parent);
  if (refused == quotas_.end()) return false;
  Add(child, refused->second);
  return true;
}

bool RefusedChildren::DropSample(pid_t pid) {
  const auto refused = quotas_.find(pid);
  if (refused == quotas_.end()) return false;
  refused->second->Drop(&Drops::over_limit);
  return true;
}

}  // namespace profd
