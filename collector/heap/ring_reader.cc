#include "collector/heap/ring_reader.h"

#include <atomic>
#include <bit>

namespace profd {

RingReader::RingReader(profd_ring* ring, std::span<uint8_t> records)
    : ring_(ring), records_(records), tail_(std::atomic_ref(ring->tail).load()) {}

std::optional<RingReader::Record> RingReader::Peek() {
  while (true) {
    const uint64_t head = std::atomic_ref(ring_->head).load(std::memory_order_acquire);
    const uint64_t unread = (head >> 8) - tail_;
    if (unread == 0) return std::nullopt;
    const uint64_t capacity = uint64_t{1} << (head & 63);
    const uint64_t offset = tail_ & (capacity - 1);
    Record record;
    if (capacity <= records_.size() && unread <= capacity && offset % sizeof(profd_record) == 0) {
      auto* header = reinterpret_cast<profd_record*>(&records_[offset]);
      const uint64_t stamp = std::atomic_ref(header->stamp).load(std::memory_order_acquire);
      if (stamp != profd_ring_stamp(tail_)) return std::nullopt;
      const uint32_t size = std::atomic_ref(header->size).load(std::memory_order_relaxed);
      if (size % sizeof(profd_record) == 0 && size <= unread && offset + size <= capacity) {
        record = {header->type, records_.subspan(offset, size)};
      }
    }
    if (record.bytes.empty()) {
      ++malformed_;
      AdvanceTo(head >> 8);
      return std::nullopt;
    }
    if (record.type != 0) return record;
    Pop(record);
  }
}

void RingReader::Pop(const Record& record) { AdvanceTo(tail_ + record.bytes.size()); }

// A stamp is valid at one position only, so the next complete record can be found by looking.
void RingReader::SkipIncomplete() {
  const uint64_t head = std::atomic_ref(ring_->head).load();
  const uint64_t capacity = uint64_t{1} << (head & 63);
  const uint64_t end = head >> 8;
  if (capacity > records_.size() || end - tail_ > capacity || tail_ % sizeof(profd_record) != 0) {
    return AdvanceTo(end);
  }
  uint64_t position = tail_;
  for (; position < end; position += sizeof(profd_record)) {
    auto* header = reinterpret_cast<profd_record*>(&records_[position & (capacity - 1)]);
    if (std::atomic_ref(header->stamp).load() == profd_ring_stamp(position)) break;
  }
  AdvanceTo(position);
}

bool RingReader::Open(uint64_t capacity) { return SetOrder(std::countr_zero(capacity)); }

bool RingReader::Close() { return SetOrder(0); }

uint64_t RingReader::write_position() const { return std::atomic_ref(ring_->head).load() >> 8; }

bool RingReader::SetOrder(uint64_t order) {
  uint64_t head = std::atomic_ref(ring_->head).load();
  return head >> 8 == tail_ &&
         std::atomic_ref(ring_->head).compare_exchange_strong(head, tail_ << 8 | order);
}

void RingReader::AdvanceTo(uint64_t position) {
  tail_ = position;
  std::atomic_ref(ring_->tail).store(position, std::memory_order_release);
}

}  // namespace profd
