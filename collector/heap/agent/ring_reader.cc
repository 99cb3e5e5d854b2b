#include "collector/heap/agent/ring_reader.h"

#include <atomic>
#include <bit>
#include <utility>

namespace profd {
namespace {

constexpr uint64_t kAlignment = sizeof(profd_record);

void Append(std::vector<AddressRange>& ranges, AddressRange range) {
  if (range.empty()) return;
  if (!ranges.empty() && ranges.back().end == range.start) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

RingReader::RingReader(profd_ring* ring, std::span<uint8_t> records)
    : ring_(ring), records_(records), known_end_(std::atomic_ref(ring->tail).load()) {}

void RingReader::Read(absl::FunctionRef<bool(const Record&)> take) {
  const uint64_t head = std::atomic_ref(ring_->head).load();
  const uint64_t end = head >> 8;
  const uint64_t capacity = uint64_t{1} << (head & 63);
  if (end == read_position()) return;
  const bool plausible = capacity >= kAlignment && capacity <= records_.size() &&
                         end >= known_end_ && end - read_position() <= capacity &&
                         (end | known_end_) % kAlignment == 0;
  Append(unread_, {std::exchange(known_end_, end), end});
  if (!plausible || !ReadUnread(capacity, take)) {
    ++malformed_;
    Discard();
  }
}

// A stamp is valid at one position only, so the next complete record can be found by looking.
bool RingReader::ReadUnread(uint64_t capacity, absl::FunctionRef<bool(const Record&)> take) {
  bool declined = false;
  for (auto [position, end] : std::exchange(unread_, {})) {
    while (position < end && !declined) {
      const uint64_t offset = position & (capacity - 1);
      auto* header = reinterpret_cast<profd_record*>(&records_[offset]);
      if (std::atomic_ref(header->stamp).load() != profd_ring_stamp(position)) {
        Append(unread_, {position, position + kAlignment});
        position += kAlignment;
        continue;
      }
      const uint32_t size = std::atomic_ref(header->size).load();
      const uint32_t type = std::atomic_ref(header->type).load();
      if (size == 0 || size % kAlignment != 0 || size > end - position ||
          offset + size > capacity) {
        return false;
      }
      declined = type != 0 && !take({position, type, records_.subspan(offset, size)});
      if (!declined) position += size;
      // Writers get the room back at once.
      const uint64_t tail = unread_.empty() ? position : unread_.front().start;
      std::atomic_ref(ring_->tail).store(tail, std::memory_order_release);
    }
    Append(unread_, {position, end});
  }
  std::atomic_ref(ring_->tail).store(read_position(), std::memory_order_release);
  return true;
}

void RingReader::Discard() {
  unread_.clear();
  known_end_ = write_position();
  std::atomic_ref(ring_->tail).store(known_end_);
}

bool RingReader::Open(uint64_t capacity) { return SetOrder(std::countr_zero(capacity)); }

bool RingReader::Close() { return SetOrder(0); }

uint64_t RingReader::write_position() const { return std::atomic_ref(ring_->head).load() >> 8; }

bool RingReader::SetOrder(uint64_t order) {
  uint64_t head = std::atomic_ref(ring_->head).load();
  return head >> 8 == read_position() &&
         std::atomic_ref(ring_->head).compare_exchange_strong(head, head >> 8 << 8 | order);
}

}  // namespace profd
