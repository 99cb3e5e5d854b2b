#include "symbolizer/elf/names_pool.h"

namespace profd {

std::shared_ptr<NamesPool> NamesPool::OfProcess() {
  static const auto kPool = std::make_shared<NamesPool>(NamingLimits());
  return kPool;
}

void NamesPool::Report(Member& member, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  SetLocked(&member, bytes);
  for (auto next = largest_first_.begin();
       bytes_ > limits_.total_bytes && next != largest_first_.end();) {
    Member* const holder = (next++)->second;
    if (holder->TryEvict(Member::Eviction::kForRoom)) SetLocked(holder, 0);
  }
}

void NamesPool::Rest() {
  constexpr uint64_t kQuickToRead = uint64_t{128} << 20;
  const std::lock_guard lock(mutex_);
  for (auto next = largest_first_.begin(); next != largest_first_.end();) {
    const auto [bytes, holder] = *next++;
    if (bytes <= kQuickToRead && holder->TryEvict(Member::Eviction::kAtRest)) SetLocked(holder, 0);
  }
}

uint64_t NamesPool::bytes() {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void NamesPool::SetLocked(Member* member, uint64_t bytes) {
  if (const auto known = sizes_.extract(member)) {
    bytes_ -= known.mapped();
    largest_first_.erase({known.mapped(), member});
  }
  if (bytes == 0) return;
  bytes_ += bytes;
  sizes_.emplace(member, bytes);
  largest_first_.emplace(bytes, member);
}

}  // namespace profd
