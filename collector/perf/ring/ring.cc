#include "collector/perf/ring/ring.h"

#include <utility>

#include "base/prefetch.h"

namespace profd {
namespace {

constexpr size_t kPrefetchBytes = 6 * kCacheLineBytes;

}  // namespace

void PerfRingReader::Refresh() { head_ = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE); }

// A sample ends with its size, and the next starts with its registers and its innermost frames.
void PerfRingReader::PrefetchAround(uint64_t boundary) const {
  if (boundary - tail_ > head_ - tail_) return;
  for (uint64_t at = boundary - kCacheLineBytes; at != boundary + kPrefetchBytes;
       at += kCacheLineBytes) {
    Prefetch(&data_[at & (data_.size() - 1)]);
  }
}

const std::optional<Record>& PerfRingReader::Peek() {
  if (next_ || tail_ == head_) return next_;
  // Records are aligned to 8 bytes, so a header never wraps.
  const Bytes to_end = data_.subspan(tail_ & (data_.size() - 1));
  const size_t size = ByteReader(to_end).Read<perf_event_header>().size;
  // The hardware would not look a stack copy ahead. The sample after the next is a guess, but
  // without it each would wait for the one before.
  PrefetchAround(tail_ + size);
  if (size > kPrefetchBytes) {
    const uint64_t stride = tail_ - std::exchange(last_sample_, tail_);
    PrefetchAround(tail_ + 2 * stride);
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
