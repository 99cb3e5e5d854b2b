#include "collector/perf/ring.h"

namespace profd {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr size_t kPrefetchBytes = 8 * kCacheLineBytes;

}  // namespace

void PerfRingReader::Refresh() { head_ = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE); }

const std::optional<Record>& PerfRingReader::Peek() {
  if (next_ || tail_ == head_) return next_;
  // Records are aligned to 8 bytes, so a header never wraps.
  const Bytes to_end = data_.subspan(tail_ & (data_.size() - 1));
  const size_t size = ByteReader(to_end).Read<perf_event_header>().size;
  // A sample ends with its size, and the next starts with its registers and its innermost frames.
  // They are a stack copy away, where the hardware would not look.
  for (size_t ahead = size - kCacheLineBytes; ahead != size + kPrefetchBytes;
       ahead += kCacheLineBytes) {
    __builtin_prefetch(&data_[(tail_ + ahead) & (data_.size() - 1)]);
  }
  if (size < sizeof(perf_event_header) || size % sizeof(uint64_t) != 0 ||
      size > std::min<uint64_t>(head_ - tail_, data_.size())) {
    tail_ = head_;
  } else if (size <= to_end.size()) {
    next_.emplace(to_end.first(size));
  } else {
    unwrapped_.assign(to_end.begin(), to_end.end());
    unwrapped_.insert(unwrapped_.end(), data_.begin(), data_.begin() + (size - to_end.size()));
    next_.emplace(unwrapped_);
  }
  return next_;
}

void PerfRingReader::Pop() {
  tail_ += next_->size();
  next_.reset();
}

void PerfRingReader::Release() { __atomic_store_n(&control_->data_tail, tail_, __ATOMIC_RELEASE); }

}  // namespace profd
