#pragma once

#include <array>
#include <vector>

#include "daemon/targets/target.h"
#include "profile/store/sample_store.h"
#include "symbolizer/unwind/unwinder.h"

namespace profd {

// The one frame of a sample that has no user stack.
inline constexpr VirtualAddress kNoUserStackFrame = 0;
// The one frame of a sample that stands for allocation samples that were dropped.
inline constexpr VirtualAddress kDroppedFrame = 1;

// The values are those of profd.v1.Kind.
enum class SampleKind { kCpu, kNativeAlloc, kClassAlloc };

struct AllocationSample {
  SampleKind kind;
  const SampleContext& context;
  MonoTime time;
  // Null if it stands for samples that were dropped.
  const ThreadState* state;
  Allocation allocation;
  // How many of its innermost frames to leave out, so that the code that asked is the leaf.
  size_t allocator_frames = 0;
};

// The hot path: unwinds a sample and stores its addresses. Each kind has a store of its own, so a
// flood of one cannot evict another; those in use share the buffer equally.
// Owned by the ingest thread.
class Recorder {
 public:
  Recorder(size_t buffer_bytes, size_t depth);

  void Record(Target& target, const SampleEvent& sample);
  // Returns what was stored, which is valid until the next call.
  NewSample Record(Target& target, const AllocationSample& sample);

  void FinishBatch() { unwinder_.FinishBatch(); }

  // Drops the samples of every kind, and returns how many there were.
  uint64_t Clear(MonoTime now);

  const SampleStore& store(SampleKind kind) const { return stores_[static_cast<size_t>(kind)]; }
  // No store holds a sample of the series from before this.
  MonoTime OldestSample(SeriesKey series) const;
  void KeepHistories(const absl::flat_hash_set<SeriesKey>& known);
  size_t stored_bytes() const;
  // CPU samples that were recorded with a lost tag.
  uint64_t unknown_tags() const { return unknown_tags_; }
  size_t depth() const { return depth_; }
  void set_depth(size_t depth) { depth_ = depth; }

 private:
  Walk Unwind(Target& target, const ThreadState& state, MonoTime time);
  void Store(SampleKind kind, Target& target, const NewSample& sample, const Walk& walk);

  const size_t buffer_bytes_;
  std::array<SampleStore, 3> stores_;
  size_t depth_;
  uint64_t unknown_tags_ = 0;
  Unwinder unwinder_;
  std::vector<VirtualAddress> frames_;
};

}  // namespace profd
