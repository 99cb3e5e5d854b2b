#include "collector/heap/events/churn_detector.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr Duration kReviewPeriod = milliseconds(20);
// A path's samples cost its thread 1% of its time at about this distance.
constexpr Duration kLongestDistance = milliseconds(1);
// Its total is known to 3% before any sample is left out.
constexpr uint64_t kSmallestTotal = 1000;
constexpr size_t kMaxPaths = 4096;

constexpr size_t kSlots = std::extent_v<agent::ChurningPaths>;

void Publish(const std::array<uint64_t, kSlots>& paths, agent::ChurningPaths& churning) {
  for (size_t slot = 0; slot < kSlots; ++slot) {
    const std::atomic_ref shared(churning[slot]);
    if (shared.load() != paths[slot]) shared.store(paths[slot]);
  }
}

}  // namespace

void ChurnDetector::OnAllocation(uint64_t path, bool churns) {
  if (paths_.size() < kMaxPaths || paths_.contains(path)) {
    paths_[path].allocated += churns ? agent::kChurnRatio : 1;
  }
}

void ChurnDetector::OnFree(uint64_t path, bool churns) {
  const auto found = paths_.find(path);
  if (found != paths_.end()) found->second.freed += churns ? agent::kChurnRatio : 1;
}

void ChurnDetector::Review(MonoTime now) {
  if (paths_.empty()) reviewed_at_ = now;
  if (now - reviewed_at_ < kReviewPeriod) return;
  const uint64_t brisk = (now - std::exchange(reviewed_at_, now)) / kLongestDistance;
  std::array<uint64_t, kSlots> churning{};
  absl::erase_if(paths_, [&](auto& entry) {
    auto& [id, path] = entry;
    const uint64_t allocated = std::exchange(path.allocated, 0);
    const uint64_t freed = std::exchange(path.freed, 0);
    // A path that is quiet loses its standing at the pace that would earn it.
    path.total = std::min(path.total + allocated, 2 * kSmallestTotal + brisk);
    path.total -= std::min(path.total, brisk);
    if (path.total >= kSmallestTotal && 10 * freed >= 9 * allocated) churning[id % kSlots] = id;
    return path.total == 0;
  });
  Publish(churning, churning_);
}

}  // namespace profd
