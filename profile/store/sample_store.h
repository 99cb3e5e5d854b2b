#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <memory>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// The most recent samples of each series, in bounded memory. The next to leave are the oldest of
// the series with the greatest product of bytes and age. So a busy series gives up its own history
// first, and one that has ended still leaves in the end.
// Owned by the ingest thread. A snapshot may go to any thread, and costs a copy of one segment.
class SampleStore {
 public:
  // What a series has lost.
  struct History {
    // Every sample from this time on is still here.
    MonoTime complete_since;
    uint64_t aged_out = 0;
  };

  explicit SampleStore(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  void Add(const NewSample& sample);
  void SetCapacity(size_t capacity_bytes);

  // Counts memory that is kept elsewhere for as long as the latest sample is, so that the capacity
  // bounds that too.
  void Charge(size_t bytes);

  // The segments that hold samples or spans from the window, oldest first.
  Snapshot TakeSnapshot(TimeRange window) const;

  // Drops every sample, and resets the count of those that aged out.
  void Clear(MonoTime now);

  History HistoryOf(SeriesKey series) const;
  bool Holds(SeriesKey series) const;
  // Forgets the history of all other series.
  void KeepHistories(const absl::flat_hash_set<SeriesKey>& known);

  uint64_t stored() const { return sealed_samples_ + writer_.segment().samples.size(); }
  // The time that the last sample was stored with.
  MonoTime latest() const { return latest_; }
  uint64_t aged_out() const { return aged_out_; }
  size_t bytes() const { return sealed_bytes_ + writer_.reserved_bytes() + open_.charged_bytes(); }

 private:
  // One series' part of one segment.
  struct Part {
    SeriesKey series{};
    // Holds the times of its samples, and their spans.
    TimeRange span;
    uint64_t samples = 0;
    size_t bytes = 0;
    size_t charged_bytes = 0;
  };

  class OpenParts {
   public:
    // It is then the latest.
    Part& Of(SeriesKey series, MonoTime now);
    bool Has(SeriesKey series) const { return index_.contains(series); }
    void ChargeLatest(size_t bytes);
    size_t charged_bytes() const { return charged_bytes_; }
    const std::vector<Part>& all() const { return parts_; }

   private:
    std::vector<Part> parts_;
    absl::flat_hash_map<SeriesKey, size_t> index_;
    size_t latest_ = 0;
    size_t charged_bytes_ = 0;
  };

  struct Sealed {
    std::shared_ptr<const Segment> segment;
    std::vector<Part> parts;
    size_t bytes = 0;
  };

  static Sealed SealedFrom(const SegmentWriter& writer, std::vector<Part> parts);

  size_t segment_bytes() const;
  void Seal();
  void Fit();
  // Returns the segment to thin next, and the series that leave it.
  std::pair<size_t, absl::flat_hash_set<SeriesKey>> ChooseVictims() const;
  void Evict(size_t index, const absl::flat_hash_set<SeriesKey>& victims);
  void MergeIfSmall(size_t first);
  void Replace(size_t first, size_t count, Sealed replacement);

  size_t capacity_bytes_;
  std::vector<Sealed> sealed_;
  size_t sealed_bytes_ = 0;
  uint64_t sealed_samples_ = 0;
  absl::flat_hash_map<SeriesKey, uint64_t> sealed_samples_by_series_;
  SegmentWriter writer_;
  OpenParts open_;
  uint64_t aged_out_ = 0;
  MonoTime cleared_at_;
  MonoTime latest_;
  absl::flat_hash_map<SeriesKey, History> histories_;
};

}  // namespace profd
