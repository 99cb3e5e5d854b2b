#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "collector/perf/ring/record.h"

namespace profd {

// Reads records in place from the memory that a perf event shares with the kernel.
class PerfRingReader {
 public:
  // The size of `data` is a power of two.
  PerfRingReader(perf_event_mmap_page* control, Bytes data) : control_(control), data_(data) {}

  // Takes note of what the kernel has written so far. Peek sees no further.
  void Refresh();
  // The oldest record. Its bytes stay valid until Release.
  const std::optional<Record>& Peek();
  void Pop();
  // Gives the room of the records that were popped back to the kernel.
  void Release();

  // As of the last Refresh.
  size_t free_bytes() const { return data_.size() - (head_ - tail_); }

 private:
  void PrefetchAround(uint64_t boundary) const;

  perf_event_mmap_page* control_;
  Bytes data_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  // Where the last record with a stack copy began.
  uint64_t last_sample_ = 0;
  std::optional<Record> next_;
  // A record that wraps around the end of the ring is put together here. There is at most one
  // between two calls of Refresh.
  std::vector<uint8_t> unwrapped_;
};

// Calls `visit(ring index, record)` for all records from before `until`, merged by time.
//
// `until` must have passed before the call. An event that caused another was then written before
// `until` too, so a sample is never seen ahead of the mapping that it hit, whichever CPUs they
// happened on.
//
// `settle()` is called before the records so far lose their memory: at the end, and every few
// milliseconds until then.
template <typename Visit, typename Flush = void (*)()>
void MergeRings(
    std::span<PerfRingReader* const> rings, MonoTime until, Visit visit, Flush flush = [] {}) {
  constexpr auto kLongestHold = std::chrono::milliseconds(10);
  constexpr size_t kRecordsBetweenLooks = 16;
  MonoTime released = Now();
  const auto release = [&] {
    flush();
    for (PerfRingReader* ring : rings) ring->Release();
    released = Now();
  };
  using Entry = std::pair<MonoTime, size_t>;
  std::vector<Entry> oldest_first;
  const auto enqueue = [&](size_t index) {
    const std::optional<Record>& record = rings[index]->Peek();
    if (!record || record->origin().time >= until) return;
    oldest_first.emplace_back(record->origin().time, index);
    std::push_heap(oldest_first.begin(), oldest_first.end(), std::greater());
  };
  for (size_t index = 0; index < rings.size(); ++index) {
    rings[index]->Refresh();
    enqueue(index);
  }
  for (size_t count = 1; !oldest_first.empty(); ++count) {
    std::pop_heap(oldest_first.begin(), oldest_first.end(), std::greater());
    const size_t index = oldest_first.back().second;
    oldest_first.pop_back();
    visit(index, *rings[index]->Peek());
    rings[index]->Pop();
    if (count % kRecordsBetweenLooks == 0 && Now() - released > kLongestHold) release();
    enqueue(index);
  }
  release();
}

}  // namespace profd
