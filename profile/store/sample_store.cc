#include "profile/store/sample_store.h"

#include <algorithm>

namespace profd {
namespace {

// Each segment stores its stacks again, so larger ones hold more. Smaller ones age out more
// smoothly, and keep the writer's index in the cache.
constexpr size_t kLargestSegment = size_t{2} << 20;
constexpr size_t kFewestSegments = 16;

bool Overlaps(const Segment& segment, TimeRange window) {
  return !segment.samples.empty() && segment.samples.front().time < window.until &&
         segment.samples.back().time >= window.from;
}

}  // namespace

void SampleStore::Add(const NewSample& sample) {
  const size_t segment_bytes = std::min(capacity_bytes_ / kFewestSegments, kLargestSegment);
  if (stored() > sealed_samples_ && writer_.bytes() + charged_bytes_ >= segment_bytes) Seal();
  writer_.Add(sample);
  Fit();
}

void SampleStore::SetCapacity(size_t capacity_bytes) {
  capacity_bytes_ = capacity_bytes;
  Fit();
}

void SampleStore::Fit() {
  while (bytes() > capacity_bytes_ && !sealed_.empty()) DropOldest();
}

void SampleStore::Seal() {
  // A copy has no spare room, and leaves the writer its memory.
  sealed_.push_back(
      {std::make_shared<const Segment>(writer_.segment()), writer_.bytes() + charged_bytes_});
  sealed_bytes_ += sealed_.back().bytes;
  sealed_samples_ += writer_.segment().samples.size();
  writer_.Reset();
  charged_bytes_ = 0;
}

void SampleStore::DropOldest() {
  const std::vector<StoredSample>& samples = sealed_.front().segment->samples;
  complete_since_ = samples.back().time + Duration(1);
  aged_out_ += samples.size();
  sealed_samples_ -= samples.size();
  sealed_bytes_ -= sealed_.front().bytes;
  sealed_.pop_front();
}

Snapshot SampleStore::TakeSnapshot(TimeRange window) const {
  Snapshot snapshot;
  for (const Sealed& sealed : sealed_) {
    if (Overlaps(*sealed.segment, window)) snapshot.push_back(sealed.segment);
  }
  if (Overlaps(writer_.segment(), window)) {
    snapshot.push_back(std::make_shared<const Segment>(writer_.segment()));
  }
  return snapshot;
}

void SampleStore::Clear(MonoTime now) {
  sealed_.clear();
  writer_ = SegmentWriter();
  sealed_bytes_ = sealed_samples_ = charged_bytes_ = aged_out_ = 0;
  complete_since_ = now;
}

}  // namespace profd
