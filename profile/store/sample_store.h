#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <memory>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// The most recent samples of each group, in bounded memory. The next to leave are the oldest of
// the group with the greatest product of bytes and age. So a busy group gives up its own history
// first, and one that has ended still leaves in the end.
// Owned by the ingest thread. A snapshot may go to any thread, and costs a copy of one segment.
class SampleStore {
 public:
  // What a group has lost.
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

  History HistoryOf(GroupKey group) const;
  bool Holds(GroupKey group) const;
  // Forgets the history of all other group.
  void KeepHistories(const absl::flat_hash_set<GroupKey>& known);

  uint64_t stored() const { return sealed_samples_ + writer_.segment().samples.size(); }
  // The time that the last sample was stored with.
  MonoTime latest() const { return latest_; }
  uint64_t aged_out() const { return aged_out_; }
  size_t bytes() const { return sealed_bytes_ + writer_.reserved_bytes() + open_.charged_bytes(); }

 private:
  // One group's part of one segment.
  struct Part {
    GroupKey group{};
    // Holds the times of its samples, and their spans.
    TimeRange span;
    uint64_t samples = 0;
    size_t bytes = 0;
    size_t charged_bytes = 0;
  };

  class OpenParts {
   public:
    // It is then the latest.
    Part& Of(GroupKey group, MonoTime now);
    bool Has(GroupKey group) const { return index_.contains(group); }
    void ChargeLatest(size_t bytes);
    size_t charged_bytes() const { return charged_bytes_; }
    const std::vector<Part>& all() const { return parts_; }

   private:
    std::vector<Part> parts_;
    absl::flat_hash_map<GroupKey, size_t> index_;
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
  // Returns the segment to thin next, and the group that leave it.
  std::pair<size_t, absl::flat_hash_set<GroupKey>> ChooseVictims() const;
  void Evict(size_t index, const absl::flat_hash_set<GroupKey>& victims);
  void MergeIfSmall(size_t first);
  void Replace(size_t first, size_t count, Sealed replacement);

  size_t capacity_bytes_;
  std::vector<Sealed> sealed_;
  size_t sealed_bytes_ = 0;
  uint64_t sealed_samples_ = 0;
  absl::flat_hash_map<GroupKey, uint64_t> sealed_samples_by_group_;
  SegmentWriter writer_;
  OpenParts open_;
  uint64_t aged_out_ = 0;
  MonoTime cleared_at_;
  MonoTime latest_;
  absl::flat_hash_map<GroupKey, History> histories_;
};

}  // namespace profd
