#pragma once

#include <vector>

#include "daemon/targets/target.h"
#include "profile/store/sample_store.h"
#include "symbolizer/unwind/unwinder.h"

namespace profd {

// The one frame of a sample that has no user stack.
inline constexpr VirtualAddress kNoUserStackFrame = 0;
// The one frame of a sample that stands for allocation samples that were dropped.
inline constexpr VirtualAddress kDroppedFrame = 1;

// The hot path: unwinds a sample and stores its addresses. Owned by the ingest thread.
class Recorder {
 public:
  Recorder(size_t buffer_bytes, size_t depth) : store_(buffer_bytes), depth_(depth) {}

  void Record(Target& target, const SampleEvent& sample);

  SampleStore& store() { return store_; }
  // Samples that were recorded with a lost tag.
  uint64_t unknown_tags() const { return unknown_tags_; }
  void ResetCounts() { unknown_tags_ = 0; }
  size_t depth() const { return depth_; }
  void set_depth(size_t depth) { depth_ = depth; }

 private:
  SampleStore store_;
  size_t depth_;
  uint64_t unknown_tags_ = 0;
  Unwinder unwinder_;
  std::vector<VirtualAddress> frames_;
};

}  // namespace profd
