#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// The most recent samples, in bounded memory. The oldest leave first, a segment at a time.
// Owned by the ingest thread. A snapshot may go to any thread, and costs a copy of one segment.
class SampleStore {
 public:
  explicit SampleStore(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  void Add(const NewSample& sample);
  void SetCapacity(size_t capacity_bytes);

  // Counts memory that is kept elsewhere for as long as the latest sample is, so that the capacity
  // bounds that too.
  void Charge(size_t bytes) { charged_bytes_ += bytes; }

  // The segments that hold samples from the window, oldest first.
  Snapshot TakeSnapshot(TimeRange window) const;

  // Drops every sample, and resets the count of those that aged out.
  void Clear(MonoTime now);

  uint64_t stored() const { return sealed_samples_ + writer_.segment().samples.size(); }
  uint64_t aged_out() const { return aged_out_; }
  size_t bytes() const { return sealed_bytes_ + writer_.reserved_bytes() + charged_bytes_; }
  // Every sample from this time on is still here.
  MonoTime complete_since() const { return complete_since_; }

 private:
  struct Sealed {
    std::shared_ptr<const Segment> segment;
    size_t bytes = 0;
  };

  void Seal();
  void DropOldest();
  void Fit();

  size_t capacity_bytes_;
  std::deque<Sealed> sealed_;
  size_t sealed_bytes_ = 0;
  uint64_t sealed_samples_ = 0;
  SegmentWriter writer_;
  size_t charged_bytes_ = 0;
  uint64_t aged_out_ = 0;
  MonoTime complete_since_;
};

}  // namespace profd
