#include "symbolizer/jit/code_memory.h"

#include <algorithm>

namespace profd {

CodeMemory& CodeMemory::Common() {
  static CodeMemory& memory = *new CodeMemory({});
  return memory;
}

std::shared_ptr<void> CodeMemory::LeaseLargeRecord() {
  std::shared_ptr<void> lease(this, [](CodeMemory* memory) { --memory->large_records_; });
  return ++large_records_ <= limits_.large_records ? lease : nullptr;
}

CodeQuota::CodeQuota(CodeMemory& memory, std::function<bool(Scope)> evict)
    : memory_(memory), evict_(std::move(evict)) {
  const std::lock_guard lock(memory_.mutex_);
  memory_.quotas_.insert(this);
}

void CodeQuota::Release() {
  const std::lock_guard lock(memory_.mutex_);
  memory_.quotas_.erase(this);
  memory_.used_bytes_ -= bytes_.exchange(0);
}

bool CodeQuota::MakeRoomFor(size_t bytes) {
  while (!HasRoomFor(bytes)) {
    const std::lock_guard lock(memory_.mutex_);
    const CodeQuota& largest = **std::ranges::max_element(
        memory_.quotas_, {}, [](const CodeQuota* quota) { return quota->bytes_.load(); });
    // Without a margin, two processes of one size would take room from each other for ever.
    const bool takes_from_largest = largest.bytes_ > 2 * (bytes_ + bytes);
    if (!(takes_from_largest ? largest.evict_(Scope::kLiveToo) : evict_(Scope::kDeadOnly)))
      return false;
  }
  return true;
}

void CodeQuota::Add(size_t bytes) {
  bytes_ += bytes;
  memory_.used_bytes_ += bytes;
}

void CodeQuota::Remove(size_t bytes) {
  bytes_ -= bytes;
  memory_.used_bytes_ -= bytes;
}

}  // namespace profd
