#include "daemon/targets/refused_children.h"

namespace profd {
namespace {

// With those that are followed, these leave room in the BPF filter.
constexpr size_t kMostRefused = 16384;

}  // namespace

void RefusedChildren::Add(pid_t pid, std::shared_ptr<Share> share) {
  share->Note(Excess::kProcesses);
  if (shares_.size() >= kMostRefused) {
    for (const auto& [unfollowed, its_share] : shares_) sampler_.Release(unfollowed);
    shares_.clear();
  }
  shares_[pid] = std::move(share);
}

bool RefusedChildren::Inherit(pid_t parent, pid_t child) {
  const auto refused = shares_.find(parent);
  if (refused == shares_.end()) return false;
  Add(child, refused->second);
  return true;
}

bool RefusedChildren::DropSample(pid_t pid) {
  const auto refused = shares_.find(pid);
  if (refused == shares_.end()) return false;
  refused->second->Drop(&Drops::over_limit);
  return true;
}

}  // namespace profd
